"""What osard tells others: MQTT, Home Assistant discovery and metrics."""
