"""The value of one slot, as an expression over node sockets. Probing evaluates it; baking compiles it."""

from dataclasses import dataclass
from typing import Literal

from meshpack.kernels.arrays import Floats

from ..graph import SocketRef
from .nodes import NodeEvaluator
from .values import clamp_to_unit, convert_value, is_constant, make_constant, mix_values


@dataclass(frozen=True, eq=False)
class ConstantTerm:
    value: Floats


@dataclass(frozen=True, eq=False)
class SocketTerm:
    ref: SocketRef


@dataclass(frozen=True, eq=False)
class MixTerm:
    factor: "Term"
    """The mean of its components is clamped to [0, 1]."""
    first: "Term"
    second: "Term"


@dataclass(frozen=True, eq=False)
class BinaryTerm:
    operation: Literal["ADD", "MULTIPLY"]
    first: "Term"
    second: "Term"


Term = ConstantTerm | SocketTerm | MixTerm | BinaryTerm


def make_constant_term(*components: float) -> ConstantTerm:
    return ConstantTerm(make_constant(*components))


def list_term_sockets(term: Term) -> list[SocketRef]:
    visited, pending = dict[Term, None](), [term]
    while pending:
        if (current := pending.pop()) not in visited:
            visited[current] = None
            if isinstance(current, MixTerm):
                pending.append(current.factor)
            if isinstance(current, MixTerm | BinaryTerm):
                pending += current.second, current.first
    return [current.ref for current in visited if isinstance(current, SocketTerm)]


class TermEvaluator:
    """An operand that cannot affect the result is not evaluated, so it adds no sampler and no warning."""

    def __init__(self, evaluator: NodeEvaluator) -> None:
        self._evaluator = evaluator
        self._values: dict[Term, Floats] = {}

    def evaluate_term(self, term: Term) -> Floats:
        if term not in self._values:
            self._values[term] = self._compute_value(term)
        return self._values[term]

    def _compute_value(self, term: Term) -> Floats:
        if isinstance(term, ConstantTerm):
            return term.value
        if isinstance(term, SocketTerm):
            return self._evaluator.evaluate_socket(term.ref)
        first = self.evaluate_term(term.first)
        if isinstance(term, BinaryTerm) and term.operation == "MULTIPLY":
            return first if is_constant(first, 0) else first * self.evaluate_term(term.second)
        second = self.evaluate_term(term.second)
        if isinstance(term, BinaryTerm):
            return first + second
        if len(first) == len(second) == 1 and (first == second).all():
            return first
        factor = clamp_to_unit(convert_value(self.evaluate_term(term.factor), "VECTOR", "VALUE"))
        return mix_values(factor, lambda: first, lambda: second)
