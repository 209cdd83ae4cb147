"""Starts the daemon, watches over it from the main thread, and stops it."""

import logging
import os
import queue
import signal
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from osard.config.schema import Config, load_config
from osard.daemon import systemd
from osard.daemon.commands import Commands, Door
from osard.daemon.control import ControlServer
from osard.daemon.inbound import Inbound
from osard.daemon.runtime import Runtime
from osard.daemon.setup import prepare
from osard.errors import UserError
from osard.storage.files import locked

TICK_SECONDS, REPEAT_SECONDS, PRUNE_SECONDS = 1.0, 10.0, 600.0
REPEATED_FAULT_SECONDS = 600.0
DRAIN_SECONDS = 1.5
log = logging.getLogger(__name__)


class ProblemLog:
    """Logs a problem when it comes and when it goes, but one that comes and goes only now and then."""

    def __init__(self) -> None:
        self._logged_at: dict[str, float] = {}
        self._open: set[str] = set()

    def update(self, problems: list[str]) -> None:
        now = time.monotonic()
        for problem in self._open - set(problems):
            log.info("over: %s", problem)
        self._open &= set(problems)
        self._logged_at = {
            text: at for text, at in self._logged_at.items() if now - at < REPEATED_FAULT_SECONDS
        }
        for problem in problems:
            if problem not in self._open and problem not in self._logged_at:
                log.warning("%s", problem)
                self._logged_at[problem] = now
                self._open.add(problem)


class Service:
    def __init__(self, config_path: Path | None, signals: "queue.SimpleQueue[int]") -> None:
        self._signals = signals
        self._held = ExitStack()
        config = load_config(config_path)
        os.umask(0o077)
        state_fault = self._claim(config)
        self._runtime = runtime = Runtime(
            config_path, prepare(config), lambda message: self._inbound.receive(message)
        )
        runtime.faults["state"] = state_fault
        commands = Commands(runtime)
        self._inbound = Inbound(runtime, commands)
        self._workers: list[threading.Thread] = [runtime.classifier, runtime.publisher]
        self._problems = ProblemLog()
        runtime.start()
        runtime.console.open(commands)
        try:
            control = ControlServer(
                config.socket_path,
                lambda fields, hung_up: commands.execute(fields, Door.SOCKET, hung_up),
            )
        except OSError as error:
            runtime.faults["control"] = (
                f"commands cannot reach this daemon: {config.socket_path}: {error.strerror}"
            )
        else:
            self._held.callback(control.close)
            self._workers.append(control)
            control.start()

    def _claim(self, config: Config) -> str | None:
        try:
            config.state_dir.mkdir(parents=True, exist_ok=True)
            self._held.enter_context(locked(config.state_dir, wait=False))
        except BlockingIOError:
            raise UserError(
                f"another osard is using the state directory {config.state_dir}; give each "
                "its own `state_dir`"
            ) from None
        except OSError as error:
            return f"cannot use the state directory {config.state_dir}: {error.strerror}"
        return None

    def run(self) -> int:
        runtime = self._runtime
        own = runtime.setup.own
        known = f"model version {own.manifest.version}" if own else "nothing taught yet"
        log.info(
            "listening to %s, with %s; `osard console` prints the console's link",
            ", ".join(runtime.setup.config.sources),
            known,
        )
        for notice in runtime.notices:
            log.warning("%s", notice)
        systemd.notify("READY=1")
        with self._held:
            status = self._supervise()
            systemd.notify("STOPPING=1")
            self._stop()
        return status

    def _supervise(self) -> int:
        runtime, publisher = self._runtime, self._runtime.publisher
        watchdog_seconds = float(os.environ.get("WATCHDOG_USEC", "inf")) / 1e6
        fed_at_turns, repeat_at, prune_at, ticks = (0, 0), time.monotonic() + 3, 0.0, 0
        while True:
            ticks += 1  # the first come quickly, while the sources open
            try:
                if (
                    self._signals.get(timeout=min(0.1 * ticks, TICK_SECONDS, watchdog_seconds / 4))
                    != signal.SIGHUP
                ):
                    return 0
                self._reload()
            except queue.Empty:
                pass
            listeners = runtime.classifier.listeners
            sources = [listener.source for listener in listeners.values()]
            workers = [*self._workers, *filter(None, [publisher.connector]), *sources]
            if dead := [
                w.name
                for w in workers
                if w.ident and not w.is_alive() and not getattr(w, "finished", False)
            ]:
                log.error("the %s thread died; exiting, to be started again", dead[0])
                return 1
            runtime.tick()
            self._problems.update(runtime.show_changes())
            if len(listeners) == len(runtime.setup.config.sources) and all(
                listener.done for listener in listeners.values()
            ):
                return int(any(source.fault for source in sources))
            turns = runtime.classifier.turns, publisher.turns
            if all(now > before for now, before in zip(turns, fed_at_turns, strict=True)):
                fed_at_turns = turns
                systemd.notify("WATCHDOG=1")
            publisher.offer(publisher.tick)
            if (now := time.monotonic()) >= repeat_at:
                repeat_at = now + REPEAT_SECONDS
                levels = {
                    name: level | interval
                    for name, listener in listeners.items()
                    if (interval := listener.meter.take_interval())
                    and (level := listener.levels())["level_dbfs"] is not None
                }
                publisher.offer(publisher.repeat_states, levels, REPEAT_SECONDS)
                self._inbound.forget_namesake()
            if now >= prune_at or runtime.event_store.journal.added_since_pruning > 50:
                prune_at, limits = now + PRUNE_SECONDS, runtime.setup.config.journal
                publisher.offer(
                    runtime.event_store.journal.prune, limits.keep_days, limits.max_events
                )

    def _reload(self) -> None:
        try:
            self._runtime.reload()
        except UserError as error:
            log.error("reload refused: %s", error)

    def _stop(self) -> None:
        publisher = self._runtime.publisher
        self._runtime.stop_listening()
        deadline = time.monotonic() + DRAIN_SECONDS
        while len(publisher.outbox) and not publisher.fault and time.monotonic() < deadline:
            time.sleep(0.01)
        publisher.wait_for(publisher.say_goodbye, 1.2)
        publisher.wait_for(self._runtime.event_store.journal.close, 0.5)
