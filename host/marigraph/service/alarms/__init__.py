"""The host's alarms. They are kept in the store; pages, notifications, MQTT and CAP only show them.

waves, thresholds, health, drills   raise and end alarms
sightings, calm, dismissals         are the evidence by which `waves` decides
checks, battery                     find the problems that `health` turns into alarms
register                            changes an alarm's state, and logs who did it
events                              groups the wave alarms that one wave could explain
cap, publisher                      turn the changes into CAP documents and MQTT messages
monitor                             runs all of these in the writer's thread
desk                                is what pages and commands use
"""
