"""Waiting

From the start of a send until a blocked `ensemble wait` prints its notice, so the durable write is
included. We send through the API; hcom sends with its command line to a blocked `listen`.
"""

import contextlib
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial

from bench.harness import Action, Bench, Row, at_most
from bench.harness.peers import HCOM, hcom
from bench.harness.scene import ME, TEXT, Scene
from ensemble_git.errors import TimedOut


class Waiter:
    def __init__(self, start: Callable[[], "subprocess.Popen[str]"], send: Action, pause: float):
        self._start, self._send, self._pause = start, send, pause
        self._process: subprocess.Popen[str] | None = None

    def block(self) -> None:
        self.close()
        self._process = self._start()
        time.sleep(self._pause)
        assert self._process.poll() is None

    def wake(self) -> None:
        self._send()
        assert self._process and self._process.stdout and self._process.stdout.readline()

    def close(self) -> None:
        if self._process:
            self._process.communicate()
            assert self._process.returncode == 0


def measure(bench: Bench) -> Iterator[Row]:
    pause = 3 * bench.time({"": bench.floors[bench.IMPORTS]}, repeats=3)[""] / 1000
    scenes, waiters = [Scene(bench, size) for size in bench.sizes], {}
    for scene in scenes:
        scene.checkout.run("ensemble", "config", "set", "wake_batch", "0s")
        send: Action = partial(scene.other.send, ME, TEXT, type="question")
        waiters[scene.size, ""] = Waiter(partial(_wait, scene), send, pause)
        if peer := hcom.start(bench, scene.size):
            send = partial(peer.send, peer.writers[0])
            waiters[scene.size, HCOM] = Waiter(peer.listen, send, pause / 2)
    times = bench.time(
        {key: waiter.wake for key, waiter in waiters.items()},
        before={key: waiter.block for key, waiter in waiters.items()},
    )
    for waiter in waiters.values():
        waiter.close()
    for scene in scenes:
        size = scene.size
        beside = {HCOM: times.get((size, HCOM))}
        yield Row("Send to wake", times[size, ""], "ms", size, beside, at_most(50), at_most(10))
        idle = _idle_percent(scene, 0.5 if bench.quick else 3)
        yield Row("CPU of an idle `Ledger.wait`", idle, "%", size, must=at_most(0.5), steady=False)


def _wait(scene: Scene) -> "subprocess.Popen[str]":
    scene.clear()
    return scene.checkout.start("ensemble", "wait", "--timeout", "30")


def _idle_percent(scene: Scene, seconds: float) -> float:
    scene.clear()
    start, used = time.monotonic(), time.process_time()
    with contextlib.suppress(TimedOut):
        raise AssertionError(scene.me.wait(seconds))
    return 100 * (time.process_time() - used) / (time.monotonic() - start)
