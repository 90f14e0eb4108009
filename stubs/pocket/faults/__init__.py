"""Each class here breaks a sound pocket harness in one way.

Its docstring says what it does. Then comes a line for each harness that is made with it: the sound harness that it
changes, the scenario that shows the fault, and the code that must be found. The harness's name is the sound one's
followed by the class's, such as `pocket-loop-hides-cause`. A line may end in `, with max_gap_s = 3`, so that a hang
need not be waited out for long.
"""
