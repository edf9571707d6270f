// Outcome-representation learning on four decks, with rewards in hundreds.
data {
  #include hierarchy_data.stan
}
transformed data {
  array[T] real signs;
  for (t in 1:T) signs[t] = (reward[t] > 0) - (reward[t] < 0);
}
parameters {
  #include hierarchy_parameters.stan
}
model {
  #include hierarchy_model.stan
  vector[N] alpha_gain = inv_logit(link[1] + link[2] / 2);
  vector[N] alpha_loss = inv_logit(link[1] - link[2] / 2);
  vector[N] kept = exp(-5 * log(3) * inv_logit(link[3]));
  for (lane in 1:L) {
    int i = subject[lane];
    vector[4] value = zeros_vector(4);
    vector[4] frequency = zeros_vector(4);
    vector[4] perseverance = zeros_vector(4);  // already times its weight
    for (t in first[lane]:last[lane]) {
      int c = choice[t];
      real own = reward[t] >= 0 ? alpha_gain[i] : alpha_loss[i];
      real other = reward[t] >= 0 ? alpha_loss[i] : alpha_gain[i];
      vector[4] logits;
      for (k in 1:4) {
        logits[k] = value[k] + link[4, i] * frequency[k] + perseverance[k];
        frequency[k] += k == c ? own * (signs[t] - frequency[k]) : other * (-signs[t] / 3 - frequency[k]);
        perseverance[k] = (k == c ? link[5, i] : perseverance[k]) * kept[i];
      }
      target += logits[c] - log_sum_exp(logits);
      value[c] += own * (reward[t] - value[c]);
    }
  }
}
