"""What each command does. `commands.TABLE` says which handler takes which request."""
