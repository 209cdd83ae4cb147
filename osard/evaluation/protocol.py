"""A set of clips and a method, ready for any of the experiments."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from osard.backbone.network import find_backbone
from osard.errors import UserError
from osard.evaluation.experiments import Bench, Tested, summary, sweep, with_unknowns_in_view
from osard.evaluation.metrics import Figures, over_draws
from osard.evaluation.neighbours import f1_by_k
from osard.evaluation.scenes import Surroundings, scene_scores
from osard.evaluation.splits import ClassDraw, cast_of, shuffled, splits_of
from osard.learning.learner import Learner, Progress, learner_for
from osard.learning.takes import Takes
from osard.recognisers.recipe import METHODS, Recipe
from osard.storage.models import ModelStore
from osard.teaching.examples import Example
from osard.teaching.teacher import keep_examples


def _learner(recipe: Recipe) -> Learner:
    if recipe.method in METHODS:
        return learner_for(recipe, find_backbone())
    from osard.evaluation.comparison import COMPARED

    return COMPARED[recipe.method](recipe, find_backbone())


class Protocol:
    def __init__(
        self,
        examples: Iterable[Example],
        recipe: Recipe,
        scratch: Path,
        seed: int,
        fold_list: Path | None,
        progress: Progress,
    ) -> None:
        self._learner, self._store, self._seed, self._progress = (
            _learner(recipe),
            ModelStore(scratch),
            seed,
            progress,
        )
        clips = keep_examples(self._store, examples, sync=False)
        self._labels = sorted({clip.label for clip in clips})
        self._splits = splits_of(clips, seed, fold_list)
        self._bench = Bench(self._learner, self._store, self._splits, progress)
        self.runs: list[tuple[ClassDraw, list[Tested]]] = []

    def class_draws(
        self, known: int | None, unknown: int | None, draws: int, open_by_default: bool = False
    ) -> list[ClassDraw]:
        classes = len(self._labels)
        if known is None:
            known = max(
                classes - (classes // 2 * open_by_default if unknown is None else unknown), 1
            )
        if unknown is None:
            unknown = max(classes - known, 0)
        orders = [
            shuffled(self._labels, self._seed, draw)
            for draw in range(1 if known == classes else draws)
        ]
        return [cast_of(order, known, unknown) for order in orders]

    def on_clips(
        self, class_draws: Sequence[ClassDraw], with_sweep: bool, thesis: bool = False
    ) -> Figures:
        if thesis and not class_draws[0].unknown:
            raise UserError("the thesis's protocol needs unknown classes; add --known or --unknown")
        self.runs = self._bench.cross_validate(class_draws)
        about = self._about(class_draws)
        if thesis:
            about |= {"protocol": "thesis", "own_protocol": summary(self.runs)}
            self.runs = [(draw, with_unknowns_in_view(tested)) for draw, tested in self.runs]
        swept = {"sweep": sweep(self.runs)} if with_sweep and class_draws[0].unknown else {}
        return about | summary(self.runs) | swept

    def incremental(self) -> Figures:
        if len(self._labels) < 2:
            raise UserError("adding classes one at a time needs two or more")
        order = shuffled(self._labels, self._seed, 0)
        result = self._about([cast_of(order, len(order), 0)]) | self._bench.incremental(order)
        if self._learner.recipe.increment == "iomsvm-knn":
            result["knn_frame_f1"] = f1_by_k(
                Takes(self._learner, self._store), self._learner.recipe, self._splits
            )
        return result

    def in_scenes(
        self,
        class_draws: Sequence[ClassDraw],
        surroundings: Surroundings,
        clips_per_class: int | None,
    ) -> Figures:
        scores = scene_scores(
            self._learner,
            self._store,
            self._splits,
            class_draws,
            surroundings,
            clips_per_class,
            self._seed,
            self._progress,
        )
        figures = [score.figures() for score in scores]
        return self._about(class_draws) | over_draws(figures)

    def _about(self, class_draws: Sequence[ClassDraw]) -> Figures:
        return {
            "method": self._learner.recipe.method,
            "variant": self._learner.recipe.variant,
            "protocol": "own",
            "folds": len(self._splits),
            "draws": len(class_draws),
            "known": len(class_draws[0].known),
            "unknown": len(class_draws[0].unknown),
            "openness": round(class_draws[0].openness, 3),
            "known_classes": [sorted(class_draw.known) for class_draw in class_draws],
        }
