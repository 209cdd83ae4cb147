blueprint:
  name: When osard hears a sound
  description: >-
    Notifies a phone, and runs actions, once for each alert. In the actions, `sound` is its label
    and `clip_url` is the link to its audio, or empty.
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
    after:
      name: From
      description: With the same time in From and Until, it runs all day.
      default: "00:00:00"
      selector:
        time:
    before:
      name: Until
      default: "00:00:00"
      selector:
        time:
    phone:
      name: Phone
      description: >-
        A notify action, such as notify.mobile_app_my_phone. The clip is attached if osard's
        console.clip_url is set.
      default: ""
      selector:
        text:
    actions:
      name: Actions
      default: []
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
  clip_url: "{{ trigger.to_state.attributes.get('clip_url', '') }}"
  phone: !input phone
conditions:
  - condition: time
    after: !input after
    before: !input before
actions:
  - if: "{{ phone != '' }}"
    then:
      # iOS plays `audio` in the notification. A tap opens `url` there, and `clickAction` on Android.
      - action: "{{ phone }}"
        continue_on_error: true
        data:
          message: "Heard {{ sound }} at {{ trigger.to_state.attributes.source }}"
          data: "{{ dict(audio=clip_url, url=clip_url, clickAction=clip_url) if clip_url else {} }}"
  - sequence: !input actions
mode: queued
