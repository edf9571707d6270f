vector[P] mu;
vector<lower=0>[P] sigma;
array[P] vector[N] z;
