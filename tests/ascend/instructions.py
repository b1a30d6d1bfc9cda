"""What each of the device's instructions reads and writes, and whether its operands fit it.

An operand of the Cube is laid out in blocks of 16 rows of 32 bytes. Whoever reads one must be told
the same strides as whoever wrote it.
"""

from typing import NamedTuple

MEMBERS = 3
# By their numbers in the trace.
PIPES = ("FIX", "V", "MTE1", "MTE2", "MTE3", "M")
FIRST_ON_CHIP = 1 << 24
# For each: how many operands follow the result, and the cycles of a repeat of 64 elements.
VECTOR_OPERATIONS = {
    "vector_dup": (0, 1),
    "vadd": (2, 1),
    "vmul": (2, 2),
    "vadds": (1, 1),
    "vmuls": (1, 1),
    "vaxpy": (1, 2),
    "vrelu": (1, 2),
    "vlrelu": (1, 2),
    "vgather": (1, 2),
    "vconv_f162f32": (1, 2),
    "vconv_bf162f32": (1, 2),
    "vconv_f322f16r": (1, 2),
    "vconv_f322bf16r": (1, 2),
}


class FaultError(AssertionError):
    pass


def require(condition, fault):
    if not condition:
        raise FaultError(fault)


class Access(NamedTuple):
    """`rows` runs of bytes. With no `run`, it is the whole tile that was written there."""

    space: str
    address: int
    run: int | None
    writes: bool = False
    rows: int = 1
    stride: int = 0


class Operation(NamedTuple):
    pipe: str
    cycles: int
    accesses: list


class Matrix(NamedTuple):
    """What is valid, and the sides that it is laid out for."""

    rows: int
    columns: int
    element: int
    sides: tuple


def padded(count, multiple=16):
    return -(-count // multiple) * multiple


def on_chip(space, address, run=None, writes=False):
    return Access(space, address - FIRST_ON_CHIP, run, writes)


class Decoder:
    """Of one core, whose registers and matrices it follows."""

    def __init__(self):
        self.registers = {"set_vector_mask": [-1, -1]}
        self.counts = self.has_gathered = False
        self.matrices = {}

    def decode(self, name, cycles, arguments):
        if name.startswith("set_"):
            self.registers[name] = arguments
            if name in ("set_mask_count", "set_mask_norm"):
                self.counts = name == "set_mask_count"
            return None
        if name in VECTOR_OPERATIONS:
            return self.vector(name, cycles, arguments)
        for prefix, pipe, accesses_of in [
            ("copy_gm_to_ubuf_align", "MTE2", self.copy),
            ("copy_ubuf_to_gm_align", "MTE3", self.copy),
            ("copy_gm_to_cbuf_multi_nd2nz", "MTE2", self.load),
            ("img2colv2_cbuf_to_c", "MTE1", self.extract),
            ("mad", "M", self.multiply),
            ("copy_matrix_cc_to_gm", "FIX", self.store),
        ]:
            if name.startswith(prefix):
                # The cost model takes each sum for two bytes, and ours have four.
                scale = 2 if pipe == "FIX" else 1
                return Operation(pipe, scale * cycles, accesses_of(name, *arguments))
        raise FaultError(f"{name} is an unknown instruction")

    def vector(self, name, cycles, arguments):
        operands, slope = VECTOR_OPERATIONS[name]
        place = {"vgather": 4, "vector_dup": 2, "vrelu": 2}.get(name, 2 if "conv" in name else 3)
        repeats, low = arguments[place], self.registers["set_vector_mask"][1]
        if self.counts:
            # The cost model charges the repeats that are written, which this mode ignores.
            count = low
            cycles += slope * (padded(count, 64) // 64 - repeats)
        elif repeats == 0:
            return Operation("V", cycles, [])
        else:
            count = 64 * (repeats - 1) + (low % 2**64).bit_count()
        halves = name.startswith("vconv_f32") or (name == "vgather" and len(set(arguments[:2])) > 1)
        size = 2 if name.endswith("162f32") else 4
        accesses = [on_chip("UB", at, count * size) for at in arguments[1 : 1 + operands]]
        if name == "vgather":
            self.has_gathered = True
            accesses.append(on_chip("UB", arguments[2]))
        if name == "vaxpy":
            accesses.append(on_chip("UB", arguments[0], count * 4))
        result = on_chip("UB", arguments[0], count * (2 if halves else 4), writes=True)
        return Operation("V", cycles, [*accesses, result])

    def copy(self, name, to, source, _, rows, run, _left, _right, from_gap, to_gap):
        loads = name.startswith("copy_gm")
        inside, outside = (to, source) if loads else (source, to)
        blocks, gap = (to_gap, from_gap) if loads else (from_gap, to_gap)
        require(rows < 4096, "too many rows for one copy")
        pitch = padded(run, 32) + 32 * blocks
        return [
            Access("GM", outside, run, not loads, rows, run + gap),
            on_chip("UB", inside, (rows - 1) * pitch + padded(run, 32), writes=loads),
        ]

    def load(self, name, to, source, _, _count, rows, columns, _apart, stride, height, *_rest):
        element = 2 if name.endswith("16") else 4
        require(rows <= height and columns <= stride, "layout: a matrix is larger than its strides")
        self.matrices["L1", to] = Matrix(rows, columns, element, (height,))
        return [
            Access("GM", source, columns * element, False, rows, stride * element),
            on_chip("L1", to, padded(columns * element, 32) * height, writes=True),
        ]

    def matrix_at(self, space, address):
        require((space, address) in self.matrices, f"a read of {space} that was never written")
        return self.matrices[space, address]

    def extract(self, name, to, source, width, height, *_rest):
        space, register = ("L0A", "set_fmatrix") if name[-1] == "a" else ("L0B", "set_fmatrix_b")
        matrix = self.matrix_at("L1", source)
        is_same = (self.registers[register][0] & 0xFFFF,) == matrix.sides
        require(is_same, "layout: L1 is read with another stride than it was written with")
        self.matrices[space, to] = matrix._replace(sides=(height, width))
        return [on_chip("L1", source), on_chip(space, to, width * height * matrix.element, True)]

    def multiply(self, _, sums, left, right, m, k, n, _phase, pads_k, _bias, is_first):
        a, b = self.matrix_at("L0A", left), self.matrix_at("L0B", right)
        depth = padded(k, 16 if pads_k else 32 // a.element)
        # PTO asks for 16 rows in place of one.
        is_same = m in (a.rows, 16 * a.rows) and (a.columns, b.rows, b.columns) == (k, k, n)
        require(is_same, "layout: a product of other sizes than its operands have")
        is_compact = a.sides == (padded(m), depth) and b.sides[1] == padded(n)
        require(is_compact and b.sides[0] >= k, "layout: an operand is wider than its product")
        result = Matrix(a.rows, n, 4, (padded(m),))
        require(is_first or self.matrix_at("L0C", sums) == result, "layout: sums change size")
        self.matrices["L0C", sums] = result
        written = on_chip("L0C", sums, padded(m) * padded(n) * 4, writes=True)
        return [on_chip("L0A", left), on_chip("L0B", right), written]

    def store(self, _, to, source, sizes, settings):
        rows, columns, stride = sizes >> 16 & 0xFFFF, sizes >> 4 & 0xFFF, sizes >> 32
        is_same = self.matrix_at("L0C", source) == Matrix(rows, columns, 4, (settings & 0xFFFF,))
        require(is_same, "layout: sums are stored with other sides than they were made with")
        return [on_chip("L0C", source), Access("GM", to, columns * 4, True, rows, stride * 4)]
