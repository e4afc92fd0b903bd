"""Which memory a pickle's elements lie in, and that pickles from earlier releases load."""

import mmap
import pickle

import numpy
import pytest
from comparing import assert_same
from samples import noise

import fusewise as np

VALUES = noise(1, (300, 200), "float64")


def out_of_band(array):
    buffers = []
    return pickle.dumps(array, 5, buffer_callback=buffers.append), buffers


def lies_on(array, memory):
    return numpy.shares_memory(np._core.peek(array), numpy.frombuffer(memory, "uint8"))


@pytest.mark.parametrize("view", ["a", "a.T", "a[10:200]"])
def test_within_a_process_nothing_is_copied_and_the_two_are_independent(view):
    original, values = eval(view, {"a": np.array(VALUES)}), eval(view, {"a": VALUES})
    stream, buffers = out_of_band(original)
    restored = pickle.loads(stream, buffers=buffers)
    assert lies_on(original, buffers[0]) and lies_on(restored, buffers[0])
    original[0] = 1
    numpy.asarray(original)[1] = 2
    assert_same(restored, values)


@pytest.mark.parametrize(
    "write",
    [
        "a += 1",
        "a[0, 0] = 1",
        "a[3] = 1",
        "a[5:] = a[:-5]",
        "a[[1, 2]] = 0",
        "a[a > 0] = 0",
        "a.sort()",
        "numpy.asarray(a)[0] = 1",
        "a = a + 1",
        "a = a[:20] * 2",
        "np.add.at(a, [0], 1)",
        "a.view('i8')[1] = 0",
    ],
)
def test_a_write_never_reaches_bytes(write, every_mode):
    stream, buffers = out_of_band(np.array(VALUES))
    memory = bytes(buffers[0])
    ours, theirs = {"a": pickle.loads(stream, buffers=[memory])}, {"a": VALUES.copy()}
    assert lies_on(ours["a"], memory)
    exec(write, {"np": np, "numpy": numpy}, ours)
    exec(write, {"np": numpy, "numpy": numpy}, theirs)
    assert_same(ours["a"], theirs["a"])
    assert memory == VALUES.tobytes()


def test_a_callers_buffer_is_aliased_as_numpy_does_and_may_be_used_again():
    stream, buffers = out_of_band(np.array(VALUES))
    memory = bytearray(buffers[0])
    restored = pickle.loads(stream, buffers=[memory])
    doubled = restored * 2
    restored[0, 0] = 7
    assert numpy.frombuffer(memory)[0] == 7
    memory[:] = bytes(len(memory))
    assert not restored.any()
    assert_same(doubled, VALUES * 2)


def test_memory_that_may_change_behind_a_read_only_view_is_copied(tmp_path):
    source = VALUES.copy()
    stream, buffers = out_of_band(np.asarray(source))
    (path := tmp_path / "elements").write_bytes(buffers[0])
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        from_file = pickle.loads(stream, buffers=[mapped])
    from_alias = pickle.loads(stream, buffers=buffers)
    source[:] = 0
    assert_same(from_alias, VALUES)
    assert_same(from_file, VALUES)


def test_a_buffer_that_is_not_aligned_loads():
    stream, _ = out_of_band(np.array(VALUES))
    assert_same(pickle.loads(stream, buffers=[memoryview(b"x" + VALUES.tobytes())[1:]]), VALUES)


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("step", [1, 2])
def test_an_array_from_the_stream_itself_is_lazy(protocol, step):
    restored = pickle.loads(pickle.dumps(np.array(VALUES)[:, ::step], protocol))
    restored += 1
    assert not np._core.is_ready(restored)
    assert_same(restored, VALUES[:, ::step] + 1)


TWELVE = numpy.arange(12, dtype="int16").reshape(3, 4)
OPENING = b"\x8c\x0efusewise._core\x94\x8c\x08unpickle\x94\x93\x94"

# Written by 0.1.0, in format 1: the stream, its out-of-band buffers, and the array.
EARLIER = [
    (
        b"\x80\x02cfusewise._core\nunpickle\nq\x00(K\x01X\x03\x00\x00\x00<i2q\x01K\x03K\x04\x86q\x02X\x01\x00\x00\x00Cq"
        b"\x03c_codecs\nencode\nq\x04X\x18\x00\x00\x00\x00\x00\x01\x00\x02\x00\x03\x00\x04\x00\x05\x00\x06\x00\x07\x00"
        b"\x08\x00\t\x00\n\x00\x0b\x00q\x05X\x06\x00\x00\x00latin1q\x06\x86q\x07Rq\x08tq\tRq\n.",
        [],
        TWELVE,
    ),
    (
        b"\x80\x04\x95Q\x00\x00\x00\x00\x00\x00\x00" + OPENING + b"(K\x01\x8c\x03<i2\x94K\x04K\x03\x86\x94\x8c\x01F\x94"
        b"C\x18\x00\x00\x01\x00\x02\x00\x03\x00\x04\x00\x05\x00\x06\x00\x07\x00\x08\x00\t\x00\n\x00\x0b\x00\x94t\x94R\x94.",
        [],
        TWELVE.T,
    ),
    (
        b"\x80\x05\x95L\x00\x00\x00\x00\x00\x00\x00" + OPENING + b"(K\x01\x8c\x03<i2\x94K\x03K\x02\x86\x94\x8c\x01C\x94"
        b"\x96\x0c\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x04\x00\x06\x00\x08\x00\n\x00\x94t\x94R\x94.",
        [],
        TWELVE[:, ::2],
    ),
    (
        b"\x80\x05\x957\x00\x00\x00\x00\x00\x00\x00" + OPENING + b"(K\x01\x8c\x03<f8\x94M\x88\x13\x85\x94\x8c\x01C\x94"
        b"\x97\x98t\x94R\x94.",
        [numpy.arange(5000.0).tobytes()],
        numpy.arange(5000.0),
    ),
    (
        b"\x80\x05\x956\x00\x00\x00\x00\x00\x00\x00" + OPENING + b"(K\x01\x8c\x03<f8\x94M\x88\x13\x85\x94\x8c\x01C\x94"
        b"\x97t\x94R\x94.",
        [bytearray(numpy.arange(0.0, 10000, 2).tobytes())],
        numpy.arange(0.0, 10000, 2),
    ),
]


def test_a_pickle_in_format_2_loads():
    stream = b"\x80\x05" + OPENING + b"(K\x02\x97\x8c\x03<i2K\x03K\x04\x86\x8c\x01C\x97\x98tR."
    assert_same(pickle.loads(stream, buffers=[b"\0", TWELVE.tobytes()]), TWELVE)


@pytest.mark.parametrize("stream, buffers, expected", EARLIER, ids=range(len(EARLIER)))
def test_pickles_from_an_earlier_release_load(stream, buffers, expected):
    restored = pickle.loads(stream, buffers=buffers)
    restored += 1
    assert_same(restored, expected + 1)
