"""The published procedures, without the review: what the tests of equations call."""

from functools import partial

import coassoc

combine = partial(coassoc.combine, literal=True)
