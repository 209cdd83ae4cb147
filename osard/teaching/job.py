"""One operation on a model, described in JSON, so that the daemon can run it in a child process."""

import base64
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from osard.backbone.network import find_backbone
from osard.errors import UserError


def run_here(folder: Path, job: dict[str, Any], progress: Any = None) -> dict[str, Any]:
    from osard.learning.learner import no_progress
    from osard.storage.clips import Audio
    from osard.teaching.examples import Example
    from osard.teaching.teacher import Teacher

    teacher, label = Teacher(folder, find_backbone(), progress or no_progress), job.get("label", "")
    match job["command"]:
        case "teach":
            clips = [
                Example(label, c["name"], c["recording"], base64.b64decode(c["audio"]))
                for c in job["clips"]
            ]
            return teacher.teach(label, clips)
        case "rename":
            return teacher.rename(label, job["to"])
        case "forget":
            return teacher.forget(label, job.get("examples", ()))
        case "erase":
            return teacher.erase(label)
        case "rebuild":
            backgrounds = [
                Audio.from_flac(base64.b64decode(clip["audio"])) for clip in job.get("clips", ())
            ]
            return teacher.rebuild(
                lambda recipe: replace(recipe, method=job.get("method") or recipe.method),
                backgrounds,
            )
        case _:
            return teacher.undo()


def run_in_child(folder: Path, job: dict[str, Any]) -> dict[str, Any]:
    """The daemon stays small, and neither the training's memory nor its faults can reach it."""

    command = [sys.executable, "-P", "-m", __name__, str(folder)]
    child = subprocess.run(
        command,
        input=json.dumps(job).encode(),
        stdout=subprocess.PIPE,
        check=False,
    )
    if child.returncode:
        raise UserError(
            f"training stopped with status {child.returncode}, and the model is "
            "unchanged; see the log"
        )
    answer: dict[str, Any] = json.loads(child.stdout)
    if "error" in answer:
        raise UserError(answer["error"])
    return answer


def clip_to_send(flac: bytes, name: str, recording: str = "") -> dict[str, str]:
    return {"name": name, "recording": recording, "audio": base64.b64encode(flac).decode()}


if __name__ == "__main__":
    os.nice(3)
    try:
        print(json.dumps(run_here(Path(sys.argv[1]), json.load(sys.stdin))))
    except UserError as error:
        print(json.dumps({"error": str(error)}))
