"""Every tuning value of the fault checks and of the alert, each with its unit and its reason.

A name ends in its unit: `_M` is metres, `_S` is seconds, and `_SAMPLES` is a count of samples. Ratios have no unit.
The manual's page on the alert explains how they work together.
"""

from typing import NamedTuple

from marigraph_core.units import SECONDS_PER_DAY as DAY_S
from marigraph_core.units import SECONDS_PER_HOUR as HOUR_S
from marigraph_core.units import SECONDS_PER_MINUTE as MINUTE_S

# ---- Sampling ----

# A verdict waits for this many later samples, which is enough to see a spike of three samples end.
VERDICT_DELAY_SAMPLES = 3
# Samples that are closer together than this show wind waves, and spread a sudden step over two samples.
FINE_INTERVAL_S = 30.0
# Samples that are this far apart show a tsunami as a series of jumps, and not as a curve.
COARSE_INTERVAL_S = 90.0
# Samples that are further apart than this miss a tsunami, so the alert is off.
COARSEST_ALERT_INTERVAL_S = 10.0 * MINUTE_S
# The water is followed across a gap of this length. What it did during a longer gap is unknown.
LONGEST_BRIDGE_S = 10.0 * MINUTE_S

# ---- Learning ----

# The stages learn at the end of each period, which is this share of the gauge's age. So a young gauge learns often.
LEARNING_PERIOD_SHARE = 1 / 8
# The limits of that period. A longer one is faster to compute, but it follows a change of the sea later.
SHORTEST_LEARNING_PERIOD_S = 5.0 * MINUTE_S
LONGEST_LEARNING_PERIOD_SAMPLES = 1440
LONGEST_LEARNING_PERIOD_S = 2.0 * DAY_S
# The tide and the spread of the surges remember all the seasons of a year. Older levels count for less.
MEMORY_S = 365.0 * DAY_S

# ---- The expected tide ----

# Even a calm sea changes by this much in five minutes for reasons that are not the tide.
TIDE_NOISE_M = 0.006
# How fast the level can drift away from the expected tide, in m/s: by a surge, and while the tide is not yet known.
SURGE_RATE_M_PER_S = 0.2 / HOUR_S
UNKNOWN_TIDE_RATE_M_PER_S = 1.0 / HOUR_S

# ---- The gross range test ----

# No lake lies this high above any datum, so such a value is a code for "missing".
HIGHEST_LEVEL_M = 6000.0
# No gauge has measured a wave of this size.
HIGHEST_WAVE_M = 40.0
# With less water than this over the bed, the echo comes from the bed.
WET_DEPTH_M = 0.05
# A bed is uneven, and it moves. A level that is further below it than this is a fault.
BED_TOLERANCE_M = 0.3

# ---- The flat line test ----

# A reading that is stuck still has noise of about this size. The odd half keeps rounded levels off the limit.
STILL_RANGE_M = 0.0105
# A still level is suspect once the tide has moved on by this much, which is more than a small seiche can cancel.
FLAT_LAG_M = 0.06
# Identical readings are suspect when a healthy sensor would repeat itself so often only once in e**20 times.
FROZEN_LOG_ODDS = 20.0
# No crest is clipped for as long as this, so a level that stays frozen for longer is rejected.
STUCK_AFTER_S = 1.0 * HOUR_S

# ---- The step test ----

# A smaller change between two samples is never a jump.
SMALLEST_JUMP_M = 0.03
# A jump is this many times the small changes of the last samples. In white noise that is 5 sigma.
JUMP_RATIO = 18.0
JUMP_WINDOW_SAMPLES = 60
# The small change is a quantile below the median, so that it holds when half of the readings are faulty.
SMALL_CHANGE_QUANTILE = 0.4
# The large change rises first when swell gets up. In a steady sea it is under this many times the small one.
LARGE_CHANGE_QUANTILE = 0.75
STEADY_SEA_RATIO = 3.0
# Water does not suddenly move more than this many times as fast as it did just before.
ACCELERATION_RATIO = 3.0
# On a smooth curve of n points, no second difference is over (n - 2) times this share of the range.
# Random readings pass that test about once in 1,000 times.
SMOOTHNESS_PER_POINT = 0.05
# A curve has turned back, as a wave does and a ramp does not, when its path is this many times its range.
TURNED_BACK_RATIO = 1.25
# A wave that is too short to look smooth may still fit a sinusoid, with a misfit of up to this share of its moves.
# With fewer samples to a period than this, readings that flip between two surfaces would fit too.
SINUSOID_MISFIT = 0.4
SHORTEST_PERIOD_SAMPLES = 4.5
# A hull can slide in under the sensor at this speed, in m/s. Such movement must last a minute to count as a wave.
HULL_SPEED_M_PER_S = 0.02
HULL_STRIDE_S = 15.0
# After a jump, a level whose range is under this share of the jump is a plateau, and not a wave.
PLATEAU_SHARE = 0.15
# A new surface must hold steady for both of these to be a step. Birds and dropouts are seldom so steady.
STEADY_SAMPLES = 8
STEADY_S = 3.0 * MINUTE_S
# A smaller step cannot be told from a seiche, so it is kept from the alert but not reported.
SMALLEST_STEP_M = 0.08
# The sea does not fall this far between two samples and stay there.
DROPOUT_M = 1.0
# Another surface is taken for the water when it has outnumbered the water by this much. No run of dropouts does.
MOST_SUPPORT_SAMPLES = 600
# A step was a bore if the water then moves this far, or by half of the step, within this time.
BORE_MOVEMENT_M = 0.25
BORE_WINDOW_S = 30.0 * MINUTE_S

# ---- The spike test ----

# The window has this many samples before the one that is judged. A longer window did worse on real records.
PCA_PAST_SAMPLES = 8
# The components come from this many recent windows, and are worked out again after this many samples.
PCA_TRAINING_SAMPLES = 240
PCA_REFIT_SAMPLES = 16
# This many components describe the sea. The others are taken to be noise.
PCA_COMPONENTS = 6
# No sensor is better than this, so a calm sea cannot make the test too sharp.
SENSOR_NOISE_M = 0.003
# A sample that is wrong by less than this keeps its level.
SMALLEST_SPIKE_M = 0.0405
# The evidence that is needed, as twice the log-likelihood: for any spike, for each sample, and for each further run.
SPIKE_PENALTY = 11.0
SAMPLE_PENALTY = 6.0
RUN_PENALTY = 4.0
# In coarse samples a real wave looks like spikes, so they need this many times the evidence.
COARSE_PENALTY_RATIO = 2.5
# A spike makes a fourth difference of about twice its size or more. One under this share of its size is a crest.
CREST_ROUGHNESS_RATIO = 1.2
# The search is slow, so it is made only where a second difference is this many times their recent mean size.
SPIKE_SCREEN_RATIO = 2.0
# The recent misfit counts as this many samples beside the window's own, so that a rising sea is no spike.
SCALE_WEIGHT_SAMPLES = 6

# ---- The surge test ----

# A level is implausible this many standard deviations above or below the tide, but never within this distance of it.
# Storms raise the sea further than they lower it.
SURGE_SIGMAS = 8.0
NEGATIVE_SURGE_SIGMAS = 5.5
SMALLEST_IMPLAUSIBLE_M = 1.0
# It must stay there for this long, because a tsunami goes as far but swings back.
SURGE_PERSISTENCE_S = 45.0 * MINUTE_S
# The mean and the spread are reviewed this often.
SURGE_REVIEW_S = 2.0 * DAY_S
# Water that is this far from the tide does not stand still.
STUCK_DISTANCE_M = 3.0


# ---- The triggers ----
class PeriodBand(NamedTuple):
    """A trigger for waves of some periods. It compares the present level with the level a little earlier."""

    smoothing_s: float  # the present level is a mean over this long
    lead_s: float  # the earlier level ends this long ago
    reference_s: float  # and it is a mean over this long
    floor_m: float  # a smaller wave never raises the alert
    ratio: float  # the wave must be this many times the background's daily peak


# Short waves are rare in a calm harbour, so they may be small. Seiches and internal tides fill the longer bands.
SHORT_BAND = PeriodBand(1.0 * MINUTE_S, 3.0 * MINUTE_S, 5.0 * MINUTE_S, floor_m=0.02, ratio=1.45)
MEDIUM_BAND = PeriodBand(2.0 * MINUTE_S, 5.0 * MINUTE_S, 8.0 * MINUTE_S, floor_m=0.05, ratio=2.0)
LONG_BAND = PeriodBand(4.0 * MINUTE_S, 10.0 * MINUTE_S, 15.0 * MINUTE_S, floor_m=0.05, ratio=2.3)
BANDS = (SHORT_BAND, MEDIUM_BAND, LONG_BAND)
# The departure is taken from a mean of a mean, each over this long. That is long enough to lose a tsunami's waves.
BASELINE_S = 40.0 * MINUTE_S
# The backstop has no background. No tide, and no ship's wake, moves the water this far in this time.
BACKSTOP = PeriodBand(30.0, 6.0 * MINUTE_S, 5.0 * MINUTE_S, floor_m=0.6, ratio=0.0)
# Water that moves steadily this far, and then is lost or goes off the scale, is a wave.
LOST_FRONT_M = 0.4
# A band is used only if this share of its window had no long gap.
SEEN_SHARE = 0.8
# A band's wave must last for this long, which a stray echo does not.
CONFIRMATION_S = 1.0 * MINUTE_S
# A wave must be this many times the sample-to-sample noise of the last minutes. So it must be smooth.
NOISE_RATIO = 5.0
NOISE_WINDOW_S = 10.0 * MINUTE_S
# In an estuary the expected tide can be wrong by this share of its own movement, and by twice that at first.
TIDE_ERROR_SHARE = 0.45
# A reading that stands still falls behind the tide. A wave must be this many times that lag, where it is a clear one.
LAG_RATIO = 4.0
UNCLEAR_LAG_M = 0.04

# ---- The background ----

# The background is the median of the peaks of this many days. So an event must come on three days to raise it.
BACKGROUND_DAYS = 5
# A wake or a fault makes the noise this many times its steady size. What the bands then measure is not the sea.
DISTURBANCE_RATIO = 2.0
# A short record understates the sea. After n segments of ten minutes, the background is raised by this
# share over the root of n, and the floors are raised by the second share over n.
YOUNG_BACKGROUND_SHARE = 0.5
YOUNG_FLOOR_SHARE = 6.0
# A storm can outgrow the background. A wave must be this many times the median peak of the last hours.
SEA_STATE_RATIO = 4.5
SEA_STATE_S = 12.0 * HOUR_S
# What comes with every tide is no tsunami. A wave must be this many times what came one and two tides ago, give
# or take this time.
RECURRING_RATIO = 2.5
RECURRING_TOLERANCE_S = 30.0 * MINUTE_S

# ---- The end of an alert ----

# The water is calm when its range over this window is under this size, or under this many times its usual range.
CALM_WINDOW_S = 30.0 * MINUTE_S
CALM_RANGE_M = 0.15
CALM_RATIO = 1.8
# That range is taken of a mean over this long, which loses swell and keeps a tsunami's waves.
CALM_SMOOTHING_S = 3.0 * MINUTE_S
# It must stay calm for this many times as long as the waves lasted, within these limits. Wave trains have long lulls.
CALM_DURATION_RATIO = 3.0
SHORTEST_CALM_S = 20.0 * MINUTE_S
LONGEST_CALM_S = 3.5 * HOUR_S
# After a wave of this amplitude the longest time always applies.
DANGEROUS_WAVE_M = 0.5
# The alert's level follows the largest wave of this many hours, so that it does not fall in a lull.
LEVEL_HOURS = 3
# A sea that stays rough for longer than any tsunami does is the new normal, and the background learns it.
NEW_NORMAL_S = 3.0 * DAY_S
