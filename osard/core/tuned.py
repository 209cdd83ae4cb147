"""The core's tuned constants, each beside what chose it. docs/accuracy.md describes the trials."""

# The gate. Chosen on steady noise, which must raise nothing, and on the office scenes.
MARGIN_DB = 10.5
ADAPT_SECONDS = 8.0
FLOOR_MEMORY = 0.94  # z of equation 4.1, applied to each chunk
FALLING_MEMORY = 0.6
RELEASE_DB = 4.5  # a sound goes on while it stays within this of the gate
RUMBLE_FACTOR = 6.0  # draughts, traffic and thunder all swell in the lowest band
MASKING = 0.01  # a band this far under the whole background counts for little
FAINT_OVER_GATE = 1.6  # under this, a sound is worth an alert only if it can be named

# Windows. An alarm 5 dB under white noise lifts its band by 5 dB, and noise alone swings by 2.
FAINT_DB, MOST_SWING_DB = 2.5, 6.0
AUDIBLE_DB = 6.5  # rain and a tumble dryer pass this in about one chunk of forty
AWAKE_SECONDS = 1.2  # after the last audible chunk: a signature is matched on a second of audio

# Onsets. Stored models depend on these.
LOOK_SECONDS = (0.315, 0.455, 0.975, 1.935)  # 30, 44, 96 and 192 of the backbone's frames
SCAN_STAGE = 2  # a scan of a long sound is as long as this look
SCAN_SECONDS = 0.5
LEAD_SECONDS, BEFORE_SECONDS = 0.03, 0.4
PAUSE_SECONDS = 0.35
OVER_SECONDS = 0.6  # after this much quiet, a longer look would add nothing
JUMP_DB, JUMP_MEMORY_SECONDS = 9.0, 1.5

# The vote. Chosen on the office and home scenes, for F1 at a median delay of one look.
MIN_FRAMES = 4
CLEAR_SHARE = 0.75
EARLY_CAUTION = (0.68, 0.52, 0.3)  # how far towards certainty each early look must be
FOLLOWER_CAUTION = 0.8  # a sound that follows another closely is most often more of the same

# The tracker.
HOLD_SECONDS = 1.5
HINT_SHARE = 0.25  # of a threshold: such a score is worth another look, and keeps an event going
WINDOW_HINT_SHARE = 0.6  # windows come all the time, so by chance more of them score a little
SAME_SOUND_SECONDS = 5.0  # the longest clip in the home set
LONG_SOUND_SECONDS = 3.0
NEXT_NOTE_SECONDS = 0.9
LOUDER_DB = 8.0
ALIKE = 0.8  # the cosine between two sounds' bands, from which one may be more of the other
LONGEST_WAIT_SECONDS = 2.4  # for a label that goes first: the last look, and a window after it
BRIDGED_GAP_SECONDS = 1.0  # under the hold time, so a bridged gap alone ends no event
