"""What users store, and how to tell that it has opened whole."""

import pickle

import stridewise as torch


def tensors():
    grid = torch.arange(6).view(2, 3)
    return {"transposed": grid.T, "halves": grid.half() / 2, "flag": torch.tensor(True)}


# Modules and errors remember their lines, so these get a file name that is the same everywhere.
PROGRAM = """
layers = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.ReLU())
layers.load_state_dict({"0.weight": torch.arange(6.0).view(2, 3), "0.bias": -torch.ones(2)})
try:
    torch.zeros(2, 3).T.view(6)
except RuntimeError as error:
    failure = error
"""


def classes():
    members = [*vars(torch.nn).values(), *vars(torch.errors).values(), torch.Placeholder]
    return [member for member in members if isinstance(member, type)]


def objects():
    made = {"torch": torch}
    exec(compile(PROGRAM, "train.py", "exec"), made)
    constants = [torch.bfloat16, torch.channels_last, torch.strided, torch.device("meta")]
    return tensors() | {
        "meta": torch.empty(2, 3, device="meta").T,
        "constants": [*constants, torch.Size([2, 3])],
        "classes": classes(),
        "layers": made["layers"],
        "error": made["failure"],
    }


def write(folder):
    torch.save(tensors()["transposed"], folder / "tensor.npy")
    for extension in "npz", "safetensors", "pt":
        torch.save(tensors(), folder / f"tensors.{extension}")
    for protocol in 2, 5:
        (folder / f"protocol{protocol}.pickle").write_bytes(pickle.dumps(objects(), protocol))


def check_tensors(found):
    assert {name: (found[name].dtype, found[name].tolist()) for name in tensors()} == {
        "transposed": (torch.int64, [[0, 3], [1, 4], [2, 5]]),
        "halves": (torch.float16, [[0, 0.5, 1], [1.5, 2, 2.5]]),
        "flag": (torch.bool, True),
    }


def check_objects(found):
    check_tensors(found)
    assert found["transposed"].stride() == found["meta"].stride() == (1, 3)
    assert found["meta"].is_meta
    assert found["constants"] == objects()["constants"]
    assert set(found["classes"]) <= set(classes())
    assert found["layers"](torch.tensor([1.0, 0, 0])).tolist() == [0, 2]
    assert list(found["layers"].state_dict()) == ["0.weight", "0.bias"]
    assert isinstance(found["error"], RuntimeError)
    assert found["error"].finding["cause"]["op"] == "T"
