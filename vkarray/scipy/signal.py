"""Convolution, filtering, resampling and spectra of signals."""

import typing as _typing

from vkarray._scipy.modules import module_getattr as _module_getattr
from vkarray._scipy.signal.convolution import *
from vkarray._scipy.signal.filtering import *
from vkarray._scipy.signal.fourier import *
from vkarray._scipy.signal.fourier_convolution import *
from vkarray._scipy.signal.median import *
from vkarray._scipy.signal.resampling import *
from vkarray._scipy.signal.short_time import *
from vkarray._scipy.signal.smoothing import *
from vkarray._scipy.signal.spectra import *
from vkarray._scipy.signal.zero_phase import *

# These design or describe a filter or a window on the host, and take no signal.
_DESIGN_HELPERS = """
    bessel butter cheby1 cheby2 ellip iircomb iirdesign iirfilter iirnotch iirpeak gammatone
    buttord cheb1ord cheb2ord ellipord besselap buttap cheb1ap cheb2ap ellipap
    firls firwin firwin2 kaiser_atten kaiser_beta kaiserord minimum_phase remez savgol_coeffs
    bilinear bilinear_zpk lp2bp lp2bp_zpk lp2bs lp2bs_zpk lp2hp lp2hp_zpk lp2lp lp2lp_zpk
    normalize sos2tf sos2zpk tf2sos tf2zpk zpk2sos zpk2tf dlti BadCoefficients
    findfreqs freqs freqs_zpk freqz freqz_sos freqz_zpk sosfreqz group_delay
    lfilter_zi lfiltic sosfilt_zi get_window windows check_COLA check_NOLA
"""

if not _typing.TYPE_CHECKING:
    __getattr__ = _module_getattr(__name__, reexported=_DESIGN_HELPERS.split())
