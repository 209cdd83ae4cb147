"""The backbone's own guesses: what an unknown sound is like, and whether a clip holds speech."""

import numpy as np

from osard.backbone.network import USUAL_LEVEL, WINDOW_FRAMES, Backbone
from osard.core.logmel import levelled, magnitudes_of
from osard.core.types import Floats, Look

SETTINGS_NOT_SOUNDS = ("Silence", "Inside, ", "Outside, ", "Sound effect", "Reverberation")
SPEECH = ("Speech", "Child speech, kid speaking", "Whispering", "Shout")


def describe(backbone: Backbone, look: Look) -> str:
    summary = backbone.summary(levelled(magnitudes_of(look)[0][:WINDOW_FRAMES], USUAL_LEVEL))
    best = (backbone.class_names[at] for at in np.argsort(-backbone.class_scores(summary))[:10])
    sounds = [name.partition(",")[0] for name in best if not name.startswith(SETTINGS_NOT_SOUNDS)]
    return ", ".join(sounds[:2])


def holds_speech(backbone: Backbone, magnitudes: Floats) -> bool:
    """Best effort, and set to err towards yes."""
    speech = [backbone.class_names.index(name) for name in SPEECH]
    starts = range(0, max(len(magnitudes) - WINDOW_FRAMES // 2, 1), WINDOW_FRAMES // 2)
    windows = (levelled(magnitudes[start : start + WINDOW_FRAMES], USUAL_LEVEL) for start in starts)
    return any(
        backbone.class_scores(backbone.summary(window), speech).max() > 0.4 for window in windows
    )
