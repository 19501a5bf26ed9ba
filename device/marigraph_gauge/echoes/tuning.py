"""Every tuned value of the echo stage, with its unit and its reason."""

# --- Giving echoes to tracks

# A track's gate is the band around its prediction in which it can take an echo.
# The fixed part covers the sensor's own scatter. The rest is a multiple of the track's usual prediction error.
GATE_MM = 50.0
GATE_ERRORS = 5.0
# An echo within this many errors of the followed track's prediction is not offered to other tracks.
CERTAIN_ERRORS = 3.0
# The beta of the alpha-beta filter. Alpha is 1, because the sensor is more exact than any prediction of a wave.
SLOPE_GAIN = 0.6
# The prediction error is three times the 30th percentile of the misses, which is about one standard deviation.
# A mean would let the gate widen until it held two surfaces. These steps settle at that percentile.
ERROR_PER_PERCENTILE = 3.0
ERROR_STEP_DOWN = 0.91
ERROR_STEP_UP = 1.04
# A new track expects the surface to move at this speed, as a rough sea does.
NEW_TRACK_SPEED_MM_S = 180.0
# A wave's slope holds for half a second. After a second or so, its mean is a better guess than its last echo.
SLOPE_HOLDS_READINGS = 3
COAST_AFTER_READINGS = 8
# No track is expected to get less than this share of the echoes, so a hidden one can win them back.
LEAST_DETECTION_PROBABILITY = 0.1
# A surface that gave the last echo is at least this likely to give the next.
REPEAT_PROBABILITY = 0.5
# A track that lies within this many of another's spreads, above it or below it, is a part of the same waves.
CREST_SPREADS = 2.0
TROUGH_SPREADS = 4.0
# A track that has not been seen for this long is deleted. The followed track is never deleted.
DELETE_AFTER_S = 30.0
# This bounds the work in heavy rain, where most echoes start a track.
MOST_TRACKS = 12

# --- When a track counts as seen in an interval

# The water is still seen behind a web that returns nine echoes in ten.
LEAST_ECHO_SHARE = 0.1
# Scattered echoes, as from rain, fall into any gate by chance. A track needs this many echoes for each of those.
ECHOES_PER_CLUTTER = 0.4

# --- How a surface moves

# Waves are at least twice the sensor's noise, and smooth: their spread exceeds the change between two readings.
LEAST_WAVE_MM = 8.0
SMOOTH_RATIO = 1.5
# Nothing solid scatters this much, so it is a wave even if the sonar ranges too slowly to show that it is smooth.
SURE_WAVE_MM = 32.0
# A surface is rigid if its waves are this many times smaller than the water's.
RIGID_RATIO = 3.0
# Spreads are the median of this many intervals, so that one front or one stray echo does not count.
SPREAD_INTERVALS = 5
# A surge is judged on a running mean of this many intervals, which removes swell.
SMOOTHING_INTERVALS = 3
# A surface floats if it has moved one way in this many separate steps, each larger than its waves by this much.
# A web sways by less, and a bird that shuffles makes one step, or two if it spans the end of an interval.
DRIFT_STEPS = 3
DRIFT_STEP_MM = 15.0
# No tide moves this far in this time: a range of 12 m moves by 250 mm.
SURGE_MM = 300.0
SURGE_WINDOW_S = 300.0
# The water behind a bore is rougher than the sea before it by at least this. A deck is smoother than the sea.
TURBULENCE_MM = 100.0

# --- Fronts that outrun the gate

# A front moves by this much from one reading to the next. A bird or a hull arrives in a single step.
FRONT_LEAST_STEP_MM = 25.0
FRONT_MOST_STEP_MM = 1500.0
FRONT_LEAST_READINGS = 3
# A steep face reflects sound away, so this many readings in a row may be lost on it.
FRONT_MOST_LOST_READINGS = 2

# --- Choosing the water

# A jump of up to this size may be a knock to the sensor. It is passed on, and the cleaner's step test flags it.
KNOCK_MM = 350.0
# Hidden water may have moved at this speed, which is that of the largest tides.
TIDE_SPEED_MM_S = 0.8
# A new surface must be seen for this long before its movement counts.
CONFIRM_S = 10.0
# The water must be gone for this long before a lesser surface is followed instead.
LOST_AFTER_S = 30.0
# With nothing in view for this long, the water could be anywhere, and the search starts again.
SEARCH_AFTER_S = 600.0
# A surface that was a bore surges within this time of its arrival. One that surges later is a boat on a wave.
BORE_WINDOW_S = 1800.0
# A boat has left when the surface has come down to within this share of the boat's height.
FREEBOARD_TOLERANCE = 0.3
# Sound that bounces between glassy water and the sensor gives two or three times the range, within this share.
BOUNCES = (2, 3)
BOUNCE_TOLERANCE = 0.04
# An indirect echo needs glassy water or a chance alignment, and neither lasts this long without a break.
LONGEST_INDIRECT_ECHO_S = 7200.0

# --- The mean

# Echoes must span this share of the interval. A shorter glimpse measures one wave, not the mean.
LEAST_SPAN_SHARE = 0.4
# With under this share of the readings, the level is marked `few_echoes`.
FULL_ECHO_SHARE = 0.5
# The usual number of readings in an interval falls by this factor at most, so that a short outage does not count.
READING_RATE_DECAY = 0.9
# A pause of this many reading periods is an outage, unless it is short enough to be a time rounded to the second.
OUTAGE_READINGS = 3
OUTAGE_LEAST_S = 1.5
