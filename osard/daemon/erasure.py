"""Erases what the state directory holds of a sound whose clips are erased from the model."""

from collections.abc import Collection

from osard.daemon.event_store import EventStore
from osard.names import UNKNOWN
from osard.storage import history
from osard.storage.holdings import Holdings
from osard.storage.models import identity_at


def erase_recordings(store: EventStore, held: Holdings, label: str | None = None) -> int:
    """Of the events that erased sounds were taught from or heard in. Gives how many had audio.

    With a label, also of the events that a ready-made or pushed sound raised under it, and of those
    that the journal no longer knows, since they may be that sound too.
    """
    identities = set(held.erased_identities)
    if label:
        identities |= {label, identity_at(label, 1)} - held.names.keys()
        identities |= {identity for identity, name in held.names.items() if name == label}
    with_audio, on_disk = store.audio.events(), store.audio.recent.on_disk()
    records = history.find(store.journal.path, with_audio | held.erased_events)
    doomed = held.erased_events | {
        record.id for record in records if record.label != UNKNOWN and record.identity in identities
    }
    for record in records:
        if doomed & (pair := {record.id, record.details.get("beside", record.id)}):
            doomed |= pair
    doomed -= held.events().keys()  # taught as another sound since
    count = len(doomed & with_audio)
    if label:
        doomed |= (
            set(on_disk) - {record.id for record in records} - set(store.inbox.groups.waiting())
        )
    erase_events(store, doomed)
    return count


def erase_events(store: EventStore, event_ids: Collection[str]) -> None:
    """Their audio, and the vectors that were computed from it."""
    store.audio.erase_events(event_ids)
    store.inbox.groups.erase(event_ids)
    store.inbox.save()
