import torch
import torch.nn.functional as F


def with_categorical(logits, actions, returns, values):
    return -(torch.distributions.Categorical(logits=logits).log_prob(actions) * (returns - values).detach()).mean()


def with_cross_entropy(logits, actions, returns, values):
    with torch.no_grad():
        advantages = returns - values
    return F.cross_entropy(logits, actions, reduction="none") @ advantages / len(actions)


def with_float32_columns(logits, actions, returns, values):
    return torch.mean(F.log_softmax(logits, -1).gather(1, actions[:, None]) * (values.data - returns)[:, None])


def with_a_loop_in_float64(logits, actions, returns, values):
    rows = zip(logits.double(), actions, returns, values.tolist(), strict=True)
    return sum((row.logsumexp(0) - row[action]) * (G - V) for row, action, G, V in rows) / len(actions)
