// hbelief's default `asymmetric` model, non-centred, with a loop over subjects and trials.
data {
  int<lower=1> N;
  int<lower=1> T;
  int<lower=1> C;
  array[N, T] int<lower=1, upper=C> context;
  array[N, T] int<lower=1, upper=2> choice;
  array[N, T] real reward;
  array[N, T] int<lower=0, upper=1> played;
}
parameters {
  vector[3] mu;
  vector<lower=0>[3] sigma;
  array[3] vector[N] z;
}
model {
  vector[N] level = mu[1] + sigma[1] * z[1];
  vector[N] contrast = mu[2] + sigma[2] * z[2];
  vector[N] alpha_pos = inv_logit(level + contrast / 2);
  vector[N] alpha_neg = inv_logit(level - contrast / 2);
  vector[N] beta = 5 * log1p_exp(mu[3] + sigma[3] * z[3]);
  mu ~ normal([0, 0, 1], [1.5, 1.5, 2]);
  sigma ~ normal(0, 1.5);
  for (row in 1:3) z[row] ~ std_normal();
  for (i in 1:N) {
    array[C] vector[2] value = rep_array(rep_vector(0.5, 2), C);
    for (t in 1:T) {
      if (played[i, t]) {
        int c = context[i, t];
        int k = choice[i, t];
        real error = reward[i, t] - value[c, k];
        k ~ categorical_logit(beta[i] * value[c]);
        value[c, k] += (error > 0 ? alpha_pos[i] : alpha_neg[i]) * error;
      }
    }
  }
}
