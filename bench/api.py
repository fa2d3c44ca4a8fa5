"""The Python API

The same operations as calls on a `Ledger` that stays open, named here by their commands. A list
takes longer when it has rows to return, and on the empty ledger it has none.
"""

from collections.abc import Iterator
from functools import partial

from bench.harness import Bench, Row
from bench.harness.operations import OPERATIONS, Operation
from bench.harness.scene import TEXT, Scene
from ensemble_git.store.upkeep import INTERVAL

_BEFORE_A_LIST = (Scene.nothing, Scene.moved_claim)


def measure(bench: Bench) -> Iterator[Row]:
    scenes, subjects = [Scene(bench, size) for size in bench.sizes], dict[Scene, str]()

    def prepare(scene: Scene, operation: Operation) -> None:
        subjects[scene] = operation.prepare(scene)

    def call(scene: Scene, operation: Operation) -> None:
        assert operation.call
        operation.call(scene.me, subjects[scene])

    for operation in (operation for operation in OPERATIONS if operation.call):
        times = bench.time(
            {scene: partial(call, scene, operation) for scene in scenes},
            before={scene: partial(prepare, scene, operation) for scene in scenes},
            seconds=bench.seconds / 8,
        )
        is_list = operation.prepare in _BEFORE_A_LIST and "{text}" not in operation.line
        for scene in scenes:
            yield Row(f"`{operation.name}`", times[scene], size=scene.size, steady=not is_list)
    times = bench.time({scene: partial(_batch, scene) for scene in scenes})
    for scene in scenes:
        yield Row(f"{INTERVAL} notes in one `batch`", times[scene], size=scene.size)


def _batch(scene: Scene) -> None:
    """As many as are packed at a time, so that every sample includes that."""
    with scene.me.batch():
        for _ in range(INTERVAL):
            scene.me.note(TEXT)
