"""What the doctor costs programs on NumPy, JAX and Keras, in processor time.

Taps are put in as a file is loaded, so this file runs itself: plainly and under the doctor in turn.
Each time is the least of some rounds, after a first that warms the framework up.
"""

from __future__ import annotations

import importlib.util
import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable

import numpy as np
from tables import figure, print_table

Works = dict[str, Callable[[], object]]


def python_works() -> Works:
    def sieve() -> int:
        is_prime = [True] * 200_000
        for n in range(2, 450):
            if is_prime[n]:
                for multiple in range(n * n, len(is_prime), n):
                    is_prime[multiple] = False
        return sum(is_prime)

    def collatz() -> None:
        for n in range(1, 3000):
            while n != 1:
                n = n // 2 if n % 2 == 0 else 3 * n + 1

    def fibonacci(n: int) -> int:
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    def words() -> object:
        lines = [f"Item {n % 97} of lot {n % 13}" for n in range(20_000)]
        return Counter(word.lower() for line in lines for word in line.split() if word.isalpha())

    return {
        "Python: a sieve": sieve,
        "Python: arithmetic in a loop": collatz,
        "Python: recursion": lambda: fibonacci(26),
        "Python: words in comprehensions": words,
    }


def numpy_works() -> Works:
    random = np.random.default_rng(0)
    small, signal = random.random((4, 4)), random.random(8000)
    square, grid = random.random((256, 256)), random.random((1000, 1000))

    def arithmetic() -> None:
        x = small
        for _ in range(3000):
            x = np.tanh(x @ small.T + small[0]) * 0.5
            x -= x.mean(axis=0)

    def frames() -> object:
        starts = range(len(signal) - 8)
        return np.stack([signal[i : i + 8] * 2 for i in starts]).sum()

    def elements() -> None:
        smooth = signal.copy()
        for i in range(1, len(smooth)):
            smooth[i] = 0.9 * smooth[i - 1] + 0.1 * signal[i]

    def products() -> None:
        for _ in range(20):
            np.maximum(square @ square.T * 0.01 + square, 0).sum(axis=1)

    def stencil() -> None:
        u = grid
        for _ in range(4):
            u = u.copy()
            u[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4

    return {
        "NumPy: arithmetic on 4x4": arithmetic,
        "NumPy: frames of 8": frames,
        "NumPy: single elements": elements,
        "NumPy: products of 256x256": products,
        "NumPy: a stencil on 1000x1000": stencil,
    }


def jax_works() -> Works:
    import jax
    import jax.numpy as jnp

    layers = [{"w": jnp.eye(64), "b": jnp.zeros(64)} for _ in range(3)]
    inputs = jnp.ones((128, 64))

    def loss(layers: list[dict[str, jax.Array]], x: jax.Array) -> jax.Array:
        for layer in layers:
            x = jnp.tanh(x @ layer["w"] + layer["b"])
        return jnp.mean(x**2)

    @jax.jit
    def step(layers: object, x: jax.Array) -> object:
        return jax.tree.map(lambda p, g: p - 0.1 * g, layers, jax.grad(loss)(layers, x))

    def train() -> None:
        state = layers
        for _ in range(200):
            state = step(state, inputs)
        jax.block_until_ready(state)

    return {
        "JAX: eager": lambda: [loss(layers, inputs).block_until_ready() for _ in range(100)],
        "JAX: eager grad": lambda: [jax.grad(loss)(layers, inputs) for _ in range(10)],
        "JAX: a training step under jit": train,
    }


def keras_works() -> Works:
    import keras

    layers = keras.layers.Conv2D(8, 3), keras.layers.Flatten(), keras.layers.Dense(10)
    model = keras.Sequential([keras.Input((16, 16, 3)), *layers])
    model.compile("adam", "mse")
    images, labels = np.ones((2048, 16, 16, 3), "float32"), np.ones((2048, 10), "float32")
    return {"Keras: an epoch of fit": lambda: model.fit(images, labels, verbose=0)}


# Each group has the package that it needs.
GROUPS = {
    "python": (python_works, "numpy"),
    "numpy": (numpy_works, "numpy"),
    "jax": (jax_works, "jax"),
    "keras": (keras_works, "tensorflow"),
}


def least_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(8):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times[1:])


def measure(group: str, *runner: str) -> dict[str, float]:
    command = [sys.executable, *runner, __file__, "--time", group]
    # glibc raises these two limits as a process frees large blocks, which the doctor's start does.
    # That alone would spare the watched run its page faults.
    limits = dict.fromkeys(["MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"], str(32 << 20))
    environment = os.environ | limits | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def compare(groups: list[str]) -> None:
    rows = []
    for group in groups:
        if not importlib.util.find_spec(GROUPS[group][1]):
            sys.exit(f"the {group} rows need {GROUPS[group][1]}; install it, or name other groups")
        turns = [(measure(group), measure(group, "-m", "stridewise")) for _ in range(2)]
        for name in turns[0][0]:
            plain, watched = (min(turn[side][name] for turn in turns) for side in (0, 1))
            rows.append([name, *map(figure, (plain * 1e3, watched * 1e3, watched / plain))])
    print_table(["Work", "plain, ms", "under the doctor, ms", "ratio"], rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--time"]:
        works = GROUPS[sys.argv[2]][0]()
        print(json.dumps({name: least_seconds(work) for name, work in works.items()}))
    else:
        compare(sys.argv[1:] or list(GROUPS))
