blueprint:
  name: When osard hears a sound
  description: Runs actions once for each alert. In them, `sound` is its label.
  domain: automation
  input:
    source:
      name: Source
      description: The Sound entity of an osard device.
      selector:
        entity:
          filter: {domain: event, integration: mqtt}
    sounds:
      name: Sounds
      description: >-
        Labels such as doorbell or smoke_alarm. Choose unusual for a sound that this place does not
        normally hear; unknown is every sound with no name, and comes many times an hour.
      default: [smoke_alarm, co_alarm, glass_break, unusual]
      selector:
        text: {multiple: true}
    actions:
      name: Actions
      selector:
        action:

# A state trigger would fire again whenever the entity comes back from being unavailable.
triggers:
  - trigger: event.received
    target:
      entity_id: !input source
    options:
      event_type: !input sounds
variables:
  sound: "{{ trigger.to_state.attributes.event_type }}"
actions: !input actions
mode: queued
