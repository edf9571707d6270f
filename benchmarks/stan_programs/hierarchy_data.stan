int<lower=1> N;  // subjects
int<lower=1> P;  // parameters
vector[P] mu_mean;
vector<lower=0>[P] mu_sd;
vector<lower=0>[P] sigma_sd;
int<lower=1> T;  // trials with a choice, lane after lane
int<lower=1> L;  // lanes: a subject's trials in one context
array[L] int<lower=1, upper=N> subject;
array[L] int<lower=1, upper=T> first;
array[L] int<lower=1, upper=T> last;
array[T] int<lower=1> choice;
array[T] real reward;
