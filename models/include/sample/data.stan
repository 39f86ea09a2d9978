// Data that every one-sample model receives. Each group has parameters of its own.
#include rows.stan
int<lower=1> G;
array[N] int<lower=1, upper=G> group;
