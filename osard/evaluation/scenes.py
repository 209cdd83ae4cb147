"""Held-out clips laid over recorded surroundings, and alerts scored as a subscriber sees them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import fft

from osard.assembly.detections import Detection, blocks_of, detections_in
from osard.core.detector import Detector
from osard.core.framing import FRAME_RATE as RATE
from osard.core.scorer import DetectorConfig
from osard.core.types import Floats
from osard.evaluation.metrics import Figures
from osard.evaluation.splits import ClassDraw, Split
from osard.generated.rooms import Random
from osard.learning.augment import audible_steps
from osard.learning.learner import Learner, Progress
from osard.learning.takes import Takes
from osard.names import UNKNOWN
from osard.storage.clips import Audio
from osard.storage.models import ClipEntry, ModelStore

BACKGROUND_RMS = 10 ** (-45 / 20)
SNR_DB, GAP_SECONDS, LEAD_IN_SECONDS = (6, 24), (2.5, 4), 6
COLLAR_SECONDS = 0.5
ERROR_KINDS = ("missed", "stray", "split", "confused", "unknown_accepted", "known_rejected")


@dataclass(frozen=True)
class Span:
    label: str
    start: float
    end: float
    decided: float = 0.0


@dataclass(frozen=True)
class Scene:
    samples: Floats
    truth: list[Span]


def looped(background: Audio, length: int) -> Floats:
    """Played forwards and backwards in turn, so that there is no seam. Fades at its ends are cut."""
    samples = background.at(RATE)
    samples = samples[len(samples) // 20 : -len(samples) // 20]
    return np.resize(
        np.concatenate([samples, samples[::-1]]) * np.float32(BACKGROUND_RMS / samples.std()),
        length,
    )


def compose(
    clips: Sequence[tuple[str, Audio]],
    background: Audio,
    rooms: Sequence[Audio],
    rng: Random,
    gap_seconds: tuple[float, float] = GAP_SECONDS,
    room_share: float = 0.5,
) -> Scene:
    """One clip after another. Where there are rooms, that share of the clips sounds in one."""
    placed, position = [], LEAD_IN_SECONDS * RATE
    for label, audio in clips:
        sound = audio.at(RATE)
        if rooms and rng.random() < room_share:
            response = rooms[int(rng.integers(len(rooms)))].at(RATE)
            response = response[max(int(np.abs(response).argmax()) - 30, 0) :][:RATE]
            size = fft.next_fast_len(len(sound) + RATE, real=True)
            sound = fft.irfft(fft.rfft(sound, size) * fft.rfft(response, size), size)
        starts, rms = audible_steps(sound, RATE)
        sound = sound[starts[0] : starts[-1] + RATE // 16] * (
            BACKGROUND_RMS * 10 ** (rng.uniform(*SNR_DB) / 20) / rms
        )
        placed.append((label, position, sound))
        position += len(sound) + int(rng.uniform(*gap_seconds) * RATE)
    samples = looped(background, position)
    for _, start, sound in placed:
        samples[start : start + len(sound)] += sound
    return Scene(
        samples,
        [Span(label, start / RATE, (start + len(sound)) / RATE) for label, start, sound in placed],
    )


def spans_of(detections: Iterable[Detection]) -> list[Span]:
    return [Span(d.label, d.start, d.end, d.decided) for d in detections if d.end is not None]


def alerts_in(samples: Floats, rate: int, config: DetectorConfig) -> list[Span]:
    return spans_of(detections_in(blocks_of(samples, rate), Detector(rate, config)))


@dataclass
class Score:
    """A sound is found if an alert with its label meets it. Each other label on it is a false alert."""

    found: Counter[str] = field(default_factory=Counter)
    played: Counter[str] = field(default_factory=Counter)
    raised: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    delays: list[float] = field(default_factory=list)

    def add(self, truth: Sequence[Span], alerts: Iterable[Span]) -> None:
        answers: dict[Span, list[Span]] = {sound: [] for sound in truth}
        for alert in alerts:
            overlaps = {
                s: min(s.end, alert.end) - max(s.start, alert.start)
                for s in truth
                if s.start <= alert.decided
            }
            if max(overlaps.values(), default=-np.inf) > -COLLAR_SECONDS:
                answers[max(overlaps, key=overlaps.__getitem__)].append(alert)
            else:
                self.raised[alert.label] += 1
                self.errors["stray"] += 1
        for sound, heard in answers.items():
            labels = {alert.label for alert in heard}
            self.played[sound.label] += 1
            self.found[sound.label] += sound.label in labels
            self.raised.update(labels)
            self.errors["missed"] += not heard
            self.errors["split"] += len(heard) > len(labels)
            for label in labels - {sound.label}:
                self.errors[
                    "unknown_accepted"
                    if sound.label == UNKNOWN
                    else "known_rejected"
                    if label == UNKNOWN
                    else "confused"
                ] += 1
            if sound.label in labels - {UNKNOWN}:
                self.delays.append(
                    min(a.decided for a in heard if a.label == sound.label) - sound.start
                )

    def f1_by_label(self) -> dict[str, float]:
        return {
            label: 2 * self.found[label] / (self.played[label] + self.raised[label])
            for label in self.played | self.raised
        }

    def figures(self) -> Figures:
        return {
            "count": self.played.total(),
            "macro_f1": float(np.mean(list(self.f1_by_label().values()))),
            "delay_median_seconds": float(np.median(self.delays)) if self.delays else None,
            **{kind: self.errors[kind] for kind in ERROR_KINDS},
        }


@dataclass(frozen=True)
class Surroundings:
    backgrounds: Sequence[Audio]
    rooms: Sequence[Audio] = ()
    gain_db: float = 0.0
    camera: bool = False

    def scenes(
        self, clips: Sequence[tuple[str, Audio]], rng: Random
    ) -> Iterable[tuple[Audio, list[Span]]]:
        order = rng.permutation(len(clips))
        for at, background in enumerate(self.backgrounds[: len(clips)]):
            scene = compose(
                [clips[k] for k in order[at :: len(self.backgrounds)]], background, self.rooms, rng
            )
            audio = Audio((scene.samples * np.float32(10 ** (self.gain_db / 20))).clip(-1, 1), RATE)
            yield (through_g711(audio) if self.camera else audio), scene.truth


def through_g711(audio: Audio) -> Audio:
    samples = audio.at(8000)
    steps = np.rint(127 * np.log1p(255 * np.abs(samples)) / np.log(256))
    return Audio(np.asarray(np.sign(samples) * (256 ** (steps / 127) - 1) / 255, np.float32), 8000)


def scene_scores(
    learner: Learner,
    store: ModelStore,
    splits: Sequence[Split],
    class_draws: Sequence[ClassDraw],
    surroundings: Surroundings,
    clips_per_class: int | None,
    seed: int,
    progress: Progress,
) -> list[Score]:
    """One score for each class_draw. The surroundings are never shown to training."""
    takes, scores = Takes(learner, store), [Score() for _ in class_draws]
    for draw, class_draw in enumerate(class_draws):
        for number, (training, test) in enumerate(splits):
            progress("scenes", draw * len(splits) + number, len(class_draws) * len(splits))
            rng = np.random.default_rng([seed, draw, number])
            mixed: list[ClipEntry] = [training[at] for at in rng.permutation(len(training))]
            taught = [
                clip
                for label in class_draw.known
                for clip in [c for c in mixed if c.label == label][:clips_per_class]
            ]
            config = DetectorConfig(
                (learner.recogniser(learner.fit(takes.dataset(taught), report=False)),)
            )
            played = [
                (
                    clip.label if clip.label in class_draw.known else UNKNOWN,
                    takes.audio(clip.id, clip.name),
                )
                for clip in test
                if clip.label in (*class_draw.known, *class_draw.unknown)
            ]
            for audio, truth in surroundings.scenes(played, rng):
                scores[draw].add(truth, alerts_in(audio.samples, audio.rate, config))
    progress("scenes", 1, 1)
    return scores
