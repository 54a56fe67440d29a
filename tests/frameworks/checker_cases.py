"""The cases that test_checker.py runs, on the backend that KERAS_BACKEND names."""

import json
import linecache
import sys
import textwrap

import keras
import numpy as np
import pytest
from keras import layers
from stridewise import summary
from stridewise.check._command import main


def checked(*args, **kwargs):
    print(result := summary(*args, **kwargs))
    return result


def rows(result):
    return [(row["type"], *(each["shape"] for each in row["outputs"])) for row in result.layers]


def blamed(findings):
    """The source of the line that the only finding blames."""
    (finding,) = findings
    return linecache.getline(finding["cause"]["file"], finding["cause"]["line"])


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs the command on a script, and returns its status, its text and its JSON."""

    def run(source, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [])
        monkeypatch.setattr(sys, "path", list(sys.path))
        start = "import keras\nimport numpy as np\nfrom keras import layers\n"
        (tmp_path / "train.py").write_text(start + textwrap.dedent(source))
        (report := tmp_path / "report.json").unlink(missing_ok=True)
        linecache.clearcache()
        capsys.readouterr()
        status = main([*arguments, "--json", str(report)])
        sys.modules.pop("train", None)
        print(text := "".join(capsys.readouterr()))
        return status, text, json.loads(report.read_text()) if report.exists() else None

    return run


def classifier(loss="sparse_categorical_crossentropy", pooling=layers.Flatten):
    stack = [layers.Conv2D(4, 3), layers.BatchNormalization(), pooling(), layers.Dense(5)]
    model = keras.Sequential([keras.Input((16, 16, 3)), *stack])
    model.compile("adam", loss)
    return model


class Tagger(keras.Model):
    def __init__(self):
        super().__init__()
        self.embedding = layers.Embedding(50, 8)
        self.lstm = layers.LSTM(6, return_sequences=True)
        self.dropout = layers.Dropout(0.1)
        self.head = layers.Dense(3)

    def call(self, tokens):
        return self.head(self.dropout(self.lstm(self.embedding(tokens))))


class Residual(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = layers.Dense(8)
        self.add = layers.Add()

    def call(self, x):
        return self.add([x, self.dense(x)])


class TestOnEachBackend:
    def test_a_declared_input_is_enough(self):
        model = classifier()
        weights = model.get_weights()
        result = checked(model, train=True)
        assert result and result.parameters == model.count_params()
        assert rows(result) == [
            ("", [2, 16, 16, 3]),
            ("Conv2D", [2, 14, 14, 4]),
            ("BatchNormalization", [2, 14, 14, 4]),
            ("Flatten", [2, 784]),
            ("Dense", [2, 5]),
            ("Sequential", [2, 5]),
        ]
        counts = [layer.count_params() for layer in model.layers]
        assert [row["parameters"] for row in result.layers[1:-1]] == counts
        assert all(map(np.array_equal, weights, model.get_weights()))

    def test_training_counts_the_optimizer(self):
        def real_bytes(optimizer):
            optimizer.build(model.trainable_weights)
            return sum(np.asarray(each.numpy()).nbytes for each in optimizer.variables)

        model = classifier()
        for choice, real in (None, "adam"), ("sgd", "sgd"), ("RMSprop(centered=False)", "rmsprop"):
            parts = checked(classifier, train=True, optimizer=choice).peak_parts
            assert parts["optimizer_state"] == real_bytes(keras.optimizers.get(real))
        assert parts["gradients"] == sum(each.numpy().nbytes for each in model.trainable_weights)
        assert checked(model, train=True) and not model.optimizer.built
        unbuilt = checked(Tagger(), "2,5:int32", train=True)
        assert unbuilt.peak_parts["optimizer_state"] > 2 * unbuilt.peak_parts["gradients"] > 0

    def test_an_unbuilt_model_stays_so_and_can_be_built_otherwise(self):
        model = Tagger()
        result = checked(model, "B,T=5:int32")
        assert rows(result)[-1] == ("Tagger", [2, 5, 3]) and len(result.layers) == 6
        assert not model.built and not model.weights
        assert model(np.zeros((1, 4), "int32")).shape == (1, 4, 3)
        assert result.parameters == model.count_params()
        stack = keras.Sequential([layers.Dense(4), layers.Dense(2)])
        assert checked(stack, "B,10").parameters == 54
        assert stack(np.ones((1, 3))).shape == (1, 2) and stack.count_params() == 26

    def test_a_function_allocates_no_weights(self):
        def huge():
            return keras.Sequential([keras.Input((2**17,)), layers.Dense(2**17, use_bias=False)])

        if keras.backend.backend() == "numpy":  # It has no abstract tensors, and would compute.
            assert checked(classifier)
        else:
            assert checked(huge).parameters == 2**34

    def test_a_fault_blames_the_layer_that_made_the_size(self):
        result = checked(Residual, "B,6")
        assert not result and "Dense(8)" in blamed(result.findings)
        assert result.working_sizes[0]["text"] == "dim 1 of the input must be 8"
        assert result.parameters == 6 * 8 + 8

    def test_sizes_that_work_are_found_with_channels_last(self):
        image = keras.Input((None, None, 3))
        restored = layers.UpSampling2D()(layers.MaxPooling2D()(image))
        result = checked(keras.Model(image, layers.Concatenate()([image, restored])), "1,9,9,3")
        assert result.working_sizes[0]["text"] == "H and W must be multiples of 2, such as 8 or 10"

    def test_labels_are_held_to_the_loss(self):
        x, y = np.zeros((40, 16, 16, 3), "float32"), np.arange(40) % 5
        assert checked(classifier(), dataset=(x, y))
        (finding,) = checked(classifier("categorical_crossentropy"), dataset=(x, y)).findings
        assert finding["fixes"][0]["code"] == 'loss="sparse_categorical_crossentropy"'
        assert "5" in checked(classifier(), dataset=(x, y + 1)).findings[0]["message"]
        assert "40 samples" in checked(classifier(), dataset=(x, y[1:])).findings[0]["message"]

    def test_a_saved_file(self, command, tmp_path):
        (model := classifier()).save(tmp_path / "model.keras")
        status, _, report = command("", "model.keras")
        assert (status, report["library"], report["parameters"]) == (
            0,
            "keras",
            model.count_params(),
        )
        source = "x = np.zeros((9, 16, 16, 3))\nx = x[:, ::2, ::2]\ny = np.zeros(9)"
        status, _, report = command(source, "model.keras", "--dataset", "train.py:(x, y)")
        assert status == 1 and "::2" in blamed(report["findings"])


CROP = """
    import tensorflow as tf
    def augment(x, y):
        x = tf.image.random_crop(x, (64, 64, 3))
        return x / 255, y
    ds = tf.data.Dataset.from_tensor_slices((np.zeros((4, 256, 256, 3), "float32"), [0, 1, 2, 1]))
    ds = ds.map(augment).batch(2)
    model = keras.Sequential([keras.Input((224, 224, 3)), layers.Conv2D(2, 3, strides=8)])
    model.add(layers.Flatten())
    model.add(layers.Dense(3))
    model.compile("adam", "sparse_categorical_crossentropy")
    history = model.fit(ds)
    model.save("trained.keras")
    print(history.history["loss"])
"""


def test_the_crop_is_named_before_any_step(command, tmp_path):
    assert command(CROP, "train.py")[0] == 0
    status, _, report = command(CROP, "train.py:model", "--dataset", "ds")
    assert status == 1 and "random_crop" in blamed(report["findings"])
    pooled = CROP.replace("Flatten", "GlobalAveragePooling2D")
    status, _, report = command(pooled, "train.py", "--dataset", "ds")
    assert status == 0 and "random_crop" in blamed(report["findings"])
    assert not (tmp_path / "trained.keras").exists()


def test_a_dataset_that_exists_already_is_not_run_if_its_sizes_are_known():
    import tensorflow as tf

    def never():
        raise AssertionError

    def shrink(x):
        x = tf.image.resize(x, (8, 8))
        return x / 255

    spec = tf.TensorSpec((16, 16, 3))
    images = tf.data.Dataset.from_generator(never, output_signature=spec)
    assert checked(classifier(), dataset=images.batch(4))
    result = checked(classifier(), dataset=images.map(shrink).batch(4).prefetch(1))
    assert "resize" in blamed(result.findings)
    assert checked(classifier(), dataset=images).findings[0]["fixes"][0]["code"] == "batch(32)"


def test_one_element_gives_the_sizes_that_are_unknown(command):
    source = """
        import tensorflow as tf
        rows = tf.data.Dataset.range(3, 9).map(lambda n: tf.ones((n,)))
        padded = rows.padded_batch(2)
        stacked = rows.batch(2)
        model = keras.Sequential([keras.Input((4,)), layers.Dense(1)])
    """
    status, _, report = command(source, "train.py", "--dataset", "padded")
    assert status == 0 and report["trials"][0]["shapes"] == [[2, 4]]
    status, _, report = command(source, "train.py", "--dataset", "stacked")
    assert status == 1 and report["findings"][0]["kind"] == "uneven-batch"


def test_a_py_dataset_is_blamed_where_it_sizes_a_batch(command):
    source = """
        class Frames(keras.utils.PyDataset):
            def __len__(self):
                return 3
            def __getitem__(self, i):
                x = np.zeros((4, 12))
                return x, np.zeros(4)
        model = keras.Sequential([keras.Input((10,)), layers.Dense(1)])
    """
    status, _, report = command(source, "train.py:model", "--dataset", "Frames()")
    assert status == 1 and "(4, 12)" in blamed(report["findings"])


def test_several_inputs_come_by_position_by_name_or_as_declared():
    image, words = keras.Input((None, None, 3), name="image"), keras.Input((None,), name="words")
    pooled = layers.GlobalMaxPooling2D()(image)
    text = layers.Embedding(9, 4)(words)
    text = layers.GlobalMaxPooling1D()(layers.MultiHeadAttention(2, 2)(text, text))
    output = layers.Concatenate()([pooled, text])
    listed = keras.Model([image, words], output)
    named = keras.Model({"image": image, "words": words}, output)
    for model in listed, named:
        result = checked(model)
        assert result and result.trials[0]["sizes"] == {"B": 2, "H": 224, "W": 224, "T": 60}
        assert result.parameters == sum(row["parameters"] for row in result.layers)
    assert checked(listed, "1,8,8,3", "1,5") and checked(named, image="1,8,8,3", words="1,5")


def test_a_model_that_cannot_be_put_together_has_a_finding(command):
    source = """
        x = keras.Input((8,))
        y = layers.Dense(6)(x)
        model = keras.Model(x, layers.Add()([x, y]))
    """
    status, _, report = command(source, "train.py:model")
    assert status == 1 and "Dense(6)" in blamed(report["findings"])


def test_an_application_has_the_parameters_that_keras_counts():
    model = keras.applications.MobileNet(weights=None, alpha=0.25, input_shape=(32, 32, 3))
    result = summary(model, "1,32,32,3", memory="1M")
    assert result.parameters == model.count_params()
    assert [row["parameters"] for row in result.layers[1:-1]] == [
        layer.count_params() for layer in model.layers[1:]
    ]
    assert [finding["kind"] for finding in result.findings] == ["out-of-memory"]


def test_a_model_that_needs_values_stops_the_check():
    class Branching(keras.Model):
        def call(self, x):
            return x * float(x.numpy().sum())

    result = checked(Branching(), "2,3")
    assert not result and not result.findings and "needs values" in repr(result)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("train.py:model --dataset missing", "train.py has no 'missing'"),
        ("train.py:model --dataset 3", "and got int"),
        ("train.py:model --dataset []", "the dataset is empty"),
        ("train.py:model --dataset [(1,2,3,4)]", "has 4 parts"),
        ("absent.keras", "there is no file 'absent.keras'"),
        ("broken.keras", "could not be built"),
    ],
)
def test_bad_input_is_refused(command, tmp_path, arguments, words):
    (tmp_path / "broken.keras").write_text("no archive")
    source = "model = keras.Sequential([keras.Input((4,)), layers.Dense(1)])"
    status, text, _ = command(source, *arguments.split())
    assert status == 2 and words in text
