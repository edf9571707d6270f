// A delta rule that drives a diffusion between two options, with a share of guesses. Rewards are from 0 to 1.
data {
  #include hierarchy_data.stan
  array[T] real<lower=0> rt;
}
transformed data {
  array[T] real log_guess;  // a random choice at a Lomax(2, 2) time
  for (t in 1:T) log_guess[t] = log(4) - 3 * log(2 + rt[t]);
}
parameters {
  #include hierarchy_parameters.stan
}
model {
  #include hierarchy_model.stan
  vector[N] alpha = inv_logit(link[1]);
  vector[N] beta = 5 * log1p_exp(link[2]);
  vector[N] boundary = 5 * log1p_exp(link[3]);
  vector[N] non_decision = 5 * log1p_exp(link[4]);
  vector[N] log_share = log_inv_logit(link[5]) - log(2);
  vector[N] log_rest = log1m_exp(log_share);
  for (lane in 1:L) {
    int i = subject[lane];
    array[2] real value = {0.5, 0.5};
    for (t in first[lane]:last[lane]) {
      int c = choice[t];
      real guess = log_share[i] + log_guess[t];
      if (rt[t] > non_decision[i]) {
        real drift = beta[i] * (value[c] - value[3 - c]);
        target += log_sum_exp(guess, log_rest[i] + wiener_lpdf(rt[t] | boundary[i], non_decision[i], 0.5, drift));
      } else {
        target += guess;
      }
      value[c] += alpha[i] * (reward[t] - value[c]);
    }
  }
}
