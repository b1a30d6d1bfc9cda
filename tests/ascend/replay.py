"""Replays what the cost model says a device would execute, to find faults and to time it.

The three cores of a group run side by side, and so do the pipes of each core. An operation is
known to be complete only where a flag, a barrier or a counter says so.
"""

from collections import defaultdict, deque
from dataclasses import dataclass, field

import numpy as np
from instructions import MEMBERS, PIPES, Decoder, require

CAPACITIES = {"UB": 192 << 10, "L1": 512 << 10, "L0A": 64 << 10, "L0B": 64 << 10, "L0C": 128 << 10}
ALIGNMENTS = {"UB": 32, "L1": 32, "L0A": 512, "L0B": 512, "L0C": 1024}
# A counter between cores has four bits.
MOST_SIGNALS = 15
SLOT_BYTES = 128 * 128 * 4


@dataclass
class Clock:
    """When a pipe is free, and the last operation of each pipe that it knows to be complete."""

    time: int = 0
    known: dict = field(default_factory=dict)

    def learn(self, other):
        self.time = max(self.time, other.time)
        for unit, stamp in other.known.items():
            self.known[unit] = max(self.known.get(unit, 0), stamp)


class Memory:
    """For each cell and each pipe, the number of the last operation that read it or wrote it."""

    def __init__(self, name, size, cell):
        self.name, self.size, self.cell = name, size, cell
        self.filled = np.zeros(-(-size // cell), bool)
        self.stamps = defaultdict(lambda: np.zeros(len(self.filled), np.int32))
        self.tiles = {}

    def cells_of(self, offset, access):
        if access.rows == 1:
            return slice(offset // self.cell, -(-(offset + access.run) // self.cell))
        starts = (offset + access.stride * np.arange(access.rows)) // self.cell
        return starts[:, None] + np.arange(-(-access.run // self.cell))

    def touch(self, cells, writes, unit, clock, stamp, strangers):
        """`strangers` are the operations of this launch's other groups, which nothing orders."""
        for (other, wrote), stamps in self.stamps.items():
            if writes or wrote:
                seen = stamps[cells]
                is_ordered = seen.max() <= clock.known.get(other, strangers.start)
                require(not among(seen, strangers).any(), f"hazard between groups in {self.name}")
                require(is_ordered, f"hazard in {self.name} between {other} and {unit}")
        own = self.stamps[unit, writes]
        own[cells] = np.where(among(own[cells], strangers), own[cells], stamp)
        if writes:
            self.filled[cells] = True


def among(stamps, numbers):
    return (stamps > numbers.start) & (stamps <= numbers.stop)


class Core:
    def __init__(self, member, lines):
        self.member = member
        self.lines = deque(lines)
        self.clocks = defaultdict(Clock)
        self.last = {}
        self.flags = {}
        self.memories = {name: Memory(name, size, 32) for name, size in CAPACITIES.items()}
        self.decoder = Decoder()
        self.pipe = None
        self.written = []

    def completed(self, pipe):
        """What is known once all that the pipe has been given is done."""
        clock = Clock(self.clocks[pipe].time, dict(self.clocks[pipe].known))
        if pipe in self.last:
            clock.known[self.member, pipe] = self.last[pipe]
        return clock

    def close_instruction(self):
        """All that one of PTO's instructions writes to a buffer is one tile."""
        for memory, offset, end in self.written:
            start = min(first for other, first, _ in self.written if other is memory)
            # A gather also writes its offsets, far from its result.
            start = offset if self.decoder.has_gathered else start
            memory.tiles[start] = max(end, memory.tiles.get(start, 0))
            for first, last in memory.tiles.items():
                apart = first == start or last <= start or end <= first
                require(apart, f"tiles overlap in {memory.name}, at {first} and {start}")
        self.written = []
        self.decoder.has_gathered = False


class Replay:
    """`cycles` is the time of all launches. It raises FaultError, unless it only times."""

    def __init__(self, text, checks_memory=True):
        self.checks_memory = checks_memory
        self.buffers = {}
        self.cycles = self.stamp = 0
        cores = []
        for line in text.splitlines():
            name, *numbers = line.split()
            cycles, *arguments = map(int, numbers)
            if name == "core":
                cores.append(lines := [])
            elif name == "end":
                self.launch(cores)
                cores = []
            elif cores:
                lines.append((name, cycles, arguments))
            else:
                self.on_host(name, *arguments)

    def on_host(self, name, address, size):
        if name == "allocate":
            self.buffers[address] = Memory("global memory", size, 2)
        elif name == "upload":
            self.buffers[address].filled[:] = True
        elif name == "download" and self.checks_memory:
            require(self.buffers[address].filled.all(), "a part of the result was never written")
        elif name == "free":
            # A workspace is exact, but for a slot that a ragged tile does not fill.
            last_slot = self.buffers.pop(address).filled[-SLOT_BYTES // 2 :]
            require(not self.checks_memory or last_slot.any(), "unused memory")

    def launch(self, cores):
        start, times = self.stamp, []
        for first in range(0, len(cores), MEMBERS):
            self.strangers = range(start, self.stamp)
            times.append(self.run_group(cores[first : first + MEMBERS]))
        self.cycles += max(times)

    def run_group(self, streams):
        cores = [Core(member, lines) for member, lines in enumerate(streams)]
        self.signals = defaultdict(deque)
        while any(core.lines for core in cores):
            before = sum(len(core.lines) for core in cores)
            for core in cores:
                while core.lines and self.step(core, *core.lines[0]):
                    core.lines.popleft()
            require(sum(len(core.lines) for core in cores) < before, "cores wait for each other")
        is_clear = not any(core.flags for core in cores) and not any(self.signals.values())
        require(is_clear, "a flag or a counter is left raised")
        return max((clock.time for core in cores for clock in core.clocks.values()), default=0)

    def step(self, core, name, cycles, arguments):
        """False if it must wait for another core."""
        partners = range(1, MEMBERS) if core.member == 0 else [0]
        if name == "set_flag":
            require(tuple(arguments) not in core.flags, "a flag is raised twice")
            core.flags[tuple(arguments)] = core.completed(PIPES[arguments[0]])
        elif name == "wait_flag":
            require(tuple(arguments) in core.flags, "a pipe waits for a flag that is not raised")
            core.clocks[PIPES[arguments[1]]].learn(core.flags.pop(tuple(arguments)))
        elif name == "pipe_barrier":
            core.clocks[PIPES[arguments[0]]] = core.completed(PIPES[arguments[0]])
        elif name == "tell":
            for partner in partners:
                queue = self.signals[core.member, partner, arguments[1]]
                queue.append(core.completed(PIPES[arguments[0]]))
                require(len(queue) <= MOST_SIGNALS, "a counter overflows")
        elif name == "await":
            queues = [self.signals[partner, core.member, arguments[0]] for partner in partners]
            if not all(queues):
                return False
            for signal in map(deque.popleft, queues):
                for pipe in PIPES:
                    core.clocks[pipe].learn(signal)
        elif name == "done":
            core.clocks[core.pipe].time += cycles
            core.close_instruction()
        elif operation := core.decoder.decode(name, cycles, arguments):
            self.execute(core, operation)
        return True

    def execute(self, core, operation):
        self.stamp += 1
        core.pipe = operation.pipe
        core.clocks[core.pipe].time += operation.cycles
        core.last[core.pipe] = self.stamp
        if not self.checks_memory:
            return
        touched = [(access, *self.locate(core, access)) for access in operation.accesses]
        unit, clock = (core.member, core.pipe), core.clocks[core.pipe]
        # It may write what it reads.
        for is_writing in (False, True):
            for access, memory, cells in touched:
                if access.writes == is_writing:
                    own = memory.stamps[unit, False]
                    own[cells] = np.where(own[cells] == self.stamp, 0, own[cells])
                    memory.touch(cells, is_writing, unit, clock, self.stamp, self.strangers)

    def locate(self, core, access):
        if access.space == "GM":
            base = max((first for first in self.buffers if first <= access.address), default=None)
            require(base is not None, "an access lies outside of global memory")
            memory, offset = self.buffers[base], access.address - base
        else:
            memory, offset = core.memories[access.space], access.address
            require(offset % ALIGNMENTS[access.space] == 0, f"a misaligned tile in {memory.name}")
            if access.run is None:
                require(offset in memory.tiles, f"a read of {memory.name} that was never written")
                access = access._replace(run=memory.tiles[offset] - offset)
        end = offset + (access.rows - 1) * access.stride + access.run
        require(offset >= 0 and end <= memory.size, f"an access lies outside of {memory.name}")
        cells = memory.cells_of(offset, access)
        if access.writes and access.space != "GM":
            core.written.append((memory, offset, end))
        elif not access.writes:
            # A tile on the chip may have padding, which is computed but never stored.
            needed = memory.filled[cells if access.space == "GM" else offset // memory.cell]
            require(needed.all(), f"a read of {memory.name} that was never written")
        return memory, cells
