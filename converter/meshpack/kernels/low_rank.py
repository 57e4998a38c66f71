"""A low-rank approximation of a stream of displacement fields, with a bound on the error at every point.

A frame that the current basis does not reproduce extends that basis, and every frame keeps only its
coefficients. The principal components of those coefficients then give the singular value decomposition,
without the frames ever being in memory together.
"""

from dataclasses import dataclass

import numpy as np

from .arrays import Doubles, Floats

NEGLIGIBLE_ERROR = 0.1
"""A smaller error does not extend the basis. Displacements and errors are multiples of the tolerance."""
_BLOCK_FRAME_COUNT = 32
"""Frames are projected together, because a projection reads the whole basis from memory."""
_CHECK_FRAME_COUNT = 16


@dataclass(frozen=True, eq=False)
class Factorization:
    weights: Floats
    """(frame_count, rank). The displacements are approximately `weights @ components`."""
    components: Floats
    """(rank, 3, point_count)"""
    secondary_components: Floats
    """(rank, 3, secondary_count): the least-squares fit of the secondary fields with the same weights."""
    errors: Doubles
    """(frame_count,) upper bounds of the error at any point."""


def compute_max_lengths(fields: Floats) -> Floats:
    """Return the length of the longest vector in each of the (n, 3, point_count) `fields`."""
    lengths: Floats = np.sqrt(np.einsum("ijk,ijk->ik", fields, fields).max(axis=1))
    return lengths


class LowRankApproximator:
    """Stores one block of frames, about 3 * `max_rank` basis fields, and as many coefficients per frame."""

    def __init__(self, point_count: int, secondary_count: int, max_rank: int) -> None:
        self._max_rank = max_rank
        self._basis = np.empty((0, 3 * point_count), np.float32)
        self._secondary_sums = np.empty((0, 3 * secondary_count), np.float32)
        """The sum of the secondary fields over all frames, weighted by each basis field's coefficients."""
        self._coefficients: list[Floats] = []
        """Blocks of frames. A block has no columns for the basis fields that were added after it."""
        self._basis_errors: list[Doubles] = []
        self._initial_errors: list[Doubles] = []
        self._pending_fields: list[Floats] = []
        self._pending_secondary_fields: list[Floats] = []
        self._pending_fixed_errors: list[float] = []

    def append_negligible_frames(self, errors: Doubles) -> None:
        """Append frames whose weights are 0. `errors` is their longest displacement."""
        self._project_pending_frames()
        self._coefficients.append(np.empty((len(errors), 0), np.float32))
        self._basis_errors.append(errors)
        self._initial_errors.append(errors)

    def append_frames(self, fields: Floats, secondary_fields: Floats, fixed_errors: Doubles) -> None:
        """Append (n, 3, point_count) displacements and their (n, 3, secondary_count) secondary fields.

        `fixed_errors` (n,) are added to the errors of the frames, at any rank.
        """
        self._pending_fields += list(fields)
        self._pending_secondary_fields += list(secondary_fields)
        self._pending_fixed_errors += fixed_errors.tolist()
        if len(self._pending_fields) >= _BLOCK_FRAME_COUNT:
            self._project_pending_frames()

    def factorize(self) -> Factorization:
        """Return the fewest principal components that make all errors at most 1, up to `max_rank`."""
        self._project_pending_frames()
        errors, rank = np.concatenate(self._initial_errors), 0
        self._rotate_to_principal_axes()
        (weights,), (basis_errors,) = self._coefficients, self._basis_errors
        if errors.max() > 1:
            # A frame that no rank can bring within the tolerance must not cause the maximum rank.
            limits = np.where(basis_errors < 1, 1 - basis_errors, 1)
            while rank < min(self._max_rank, len(self._basis)) and not self._is_within_limits(rank, limits):
                rank += 1
            errors = basis_errors.copy()
            for start in range(0, len(errors), _CHECK_FRAME_COUNT):
                frames = slice(start, start + _CHECK_FRAME_COUNT)
                errors[frames] += self._compute_truncation_errors(weights[frames], rank)
        weights = weights[:, :rank]
        energies = np.square(weights, dtype=np.float64).sum(axis=0).astype(np.float32)
        return Factorization(
            weights,
            self._basis[:rank].reshape(rank, 3, self._basis.shape[1] // 3),
            (self._secondary_sums[:rank] / energies[:, None]).reshape(
                rank, 3, self._secondary_sums.shape[1] // 3
            ),
            errors,
        )

    def _project_pending_frames(self) -> None:
        if not self._pending_fields:
            return
        fields, fixed_errors = np.array(self._pending_fields), np.array(self._pending_fixed_errors)
        secondary_fields = np.array(self._pending_secondary_fields).reshape(len(fields), -1)
        self._pending_fields, self._pending_secondary_fields, self._pending_fixed_errors = [], [], []
        lengths = compute_max_lengths(fields)
        is_negligible = lengths <= NEGLIGIBLE_ERROR
        fields[is_negligible] = 0
        remainders = fields.reshape(len(fields), -1)  # A view: `fields` holds the remainders from here on.
        coefficients = np.zeros((len(fields), len(self._basis)), np.float32)
        for _ in range(2):  # A second projection removes the rounding error of the first.
            projections = remainders @ self._basis.T
            remainders -= projections @ self._basis
            coefficients += projections
            if (errors := compute_max_lengths(fields)).max() <= NEGLIGIBLE_ERROR:
                break
        vectors, columns = [], [coefficients]
        while errors.max() > NEGLIGIBLE_ERROR:
            remainder = remainders[errors.argmax()]
            vectors.append(remainder / np.sqrt(np.square(remainder).sum()))
            columns.append(np.zeros((len(fields), 1), np.float32))
            for frame in range(len(fields)):  # One frame fits the CPU cache, and `einsum` starts no threads.
                columns[-1][frame] = np.einsum("i,i", remainders[frame], vectors[-1])
                remainders[frame] -= columns[-1][frame] * vectors[-1]
                errors[frame] = compute_max_lengths(fields[frame : frame + 1])[0]
        if vectors:
            self._basis = np.vstack([self._basis, *vectors])
            self._secondary_sums = np.pad(self._secondary_sums, ((0, len(vectors)), (0, 0)))
        self._coefficients.append(np.hstack(columns))
        self._secondary_sums += self._coefficients[-1].T @ secondary_fields
        self._basis_errors.append(np.where(is_negligible, lengths, errors) + fixed_errors)
        self._initial_errors.append(lengths + fixed_errors)
        if len(self._basis) > 3 * self._max_rank:
            self._truncate_basis(2 * self._max_rank)

    def _rotate_to_principal_axes(self) -> None:
        """Make the coefficients one block with orthogonal columns, in descending order of their norm."""
        width = len(self._basis)
        coefficients = np.vstack(
            [np.pad(block, ((0, 0), (0, width - block.shape[1]))) for block in self._coefficients]
        )
        precise = coefficients.astype(np.float64)
        gram_matrix: Doubles = precise.T @ precise
        _, eigenvectors = np.linalg.eigh(gram_matrix)
        axes = np.ascontiguousarray(eigenvectors[:, ::-1], np.float32)
        self._coefficients, self._basis_errors = [coefficients @ axes], [np.concatenate(self._basis_errors)]
        self._basis, self._secondary_sums = axes.T @ self._basis, axes.T @ self._secondary_sums

    def _truncate_basis(self, size: int) -> None:
        """Drop the last principal components. The Cauchy-Schwarz inequality bounds the added error."""
        self._rotate_to_principal_axes()
        coefficients, dropped = self._coefficients[0], self._basis[size:]
        max_length = np.sqrt(np.einsum("ij,ij->j", dropped, dropped).reshape(3, -1).sum(axis=0).max())
        self._basis_errors[0] += np.linalg.norm(coefficients[:, size:], axis=1) * max_length
        self._coefficients = [coefficients[:, :size]]
        self._basis, self._secondary_sums = self._basis[:size], self._secondary_sums[:size]

    def _is_within_limits(self, rank: int, limits: Doubles) -> bool:
        """Test the frames with the largest remainder first, so that an insufficient rank fails early."""
        coefficients = self._coefficients[0]
        order = np.argsort(-np.linalg.norm(coefficients[:, rank:], axis=1), kind="stable")
        return all(
            (self._compute_truncation_errors(coefficients[frames], rank) <= limits[frames]).all()
            for frames in np.split(order, range(_CHECK_FRAME_COUNT, len(order), _CHECK_FRAME_COUNT))
        )

    def _compute_truncation_errors(self, coefficients: Floats, rank: int) -> Floats:
        remainders = coefficients[:, rank:] @ self._basis[rank:]
        return compute_max_lengths(remainders.reshape(len(coefficients), 3, -1))
