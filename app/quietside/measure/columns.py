"""The columns of measured epochs, hours and sites. Those that the model has too keep its names and units."""

from dataclasses import replace

from quietside.indicators.catalogue import DWELLING, EMERGENCES_DB, HOURLY, Indicator
from quietside.measure.spectrum import AUDIBLE, BANDS_HZ, band_name, between

TONAL_BANDS = between(25, 10000)
RISE_PERCENTS = (1, 5, 10)

LEVELS = (
    Indicator("lzeq", "dB", "The unweighted equivalent level: the log's own, or else the sum of its bands."),
    Indicator("lamax", "dB(A)", "The level of the loudest step."),
    Indicator("lamin", "dB(A)", "The level of the quietest step."),
    *(Indicator(f"la{share:02}", "dB(A)", f"The level exceeded {share} % of the time.") for share in (1, 95, 99)),
    *(
        Indicator(f"en_la50_{rise}", "events/h", f"How often the level rises more than {rise} dB above LA50.")
        for rise in EMERGENCES_DB
    ),
    Indicator("en_la10", "events/h", "How often the level rises above LA10."),
    *(
        Indicator(f"dla{share:02}", "dB/s", f"The rise from one second to the next that {share} % of them exceed.")
        for share in RISE_PERCENTS
    ),
    Indicator("n05", "sone", "The loudness exceeded 5 % of the time."),
    *(Indicator(f"s{share:02}", "acum", f"The sharpness exceeded {share} % of the time.") for share in (1, 50)),
    Indicator("tonality", "%", "The share of the seconds in which any band stands out from both its neighbours."),
)
SOUNDSCAPE = (
    Indicator("s_max", "acum", "The sharpness of the sharpest step."),
    Indicator("articulation_index", "share", "How much of speech the mean spectrum leaves unmasked, from 0 to 1."),
    Indicator("bioacoustic_index", "index", "How far the mean spectrum from 2 to 8 kHz lies above its lowest level."),
    Indicator("link_density", "share", "The share of pairs of frequencies that rise and fall together."),
)
SPECTRUM = tuple(
    Indicator(f"lzeq_{band_name(hz)}", "dB", f"The unweighted equivalent level in the third octave at {hz:g} Hz.")
    for hz in BANDS_HZ[AUDIBLE]
)
TONES = tuple(
    Indicator(f"tone_{band_name(hz)}", "%", f"The share of the seconds in which the band at {hz:g} Hz stands out.")
    for hz in BANDS_HZ[TONAL_BANDS]
)
MEASURED = (
    replace(HOURLY[0], meaning="The steady level that holds the same energy as the measured sound."),
    *(replace(one, meaning=one.meaning.replace("traffic", "the sound")) for one in HOURLY[1:]),
    *LEVELS,
    *SOUNDSCAPE,
    *SPECTRUM,
    *TONES,
)

SITE = Indicator("site", "", "The log's own name for the site, or else the file's.")
START = Indicator("start", "", "When the epoch starts, on the local clock. Empty if the log has no clock.")
HOUR = Indicator("hour", "h", "The local clock hour: 0 is 00:00-01:00.")
SECONDS = Indicator("seconds", "s", "How much was measured.")
REASON = Indicator("reason", "", "Why columns are empty.")
EPOCH_COLUMNS = (
    SITE,
    START,
    Indicator("elapsed_s", "s", "When the epoch starts, counted from the start of the site's first epoch."),
    SECONDS,
    Indicator("coverage", "share", "The share of the epoch that was measured."),
    Indicator("step_s", "s", "The log's step, which percentiles and times above a level depend on."),
    REASON,
    *MEASURED,
)
HOUR_COLUMNS = (SITE, HOUR, SECONDS, REASON, *HOURLY)
SITE_COLUMNS = (
    SITE,
    SECONDS,
    REASON,
    Indicator("laeq", "dB(A)", "The equivalent level over all that was measured."),
    *(replace(one, meaning=one.meaning.replace(" at the least exposed façade", "")) for one in DWELLING),
    *(replace(one, meaning=f"{one.meaning} The mean over the epochs.") for one in SOUNDSCAPE),
)
