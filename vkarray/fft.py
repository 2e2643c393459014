"""Discrete Fourier transforms."""

from vkarray._api.fft import *
from vkarray._api.fft_frequencies import *
