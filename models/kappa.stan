// Cohen's kappa: (agreement - chance) / (1 - chance), for two ratings on one set of levels.
// It is the contingency program, given the distance between each two levels.
#include contingency.stan
