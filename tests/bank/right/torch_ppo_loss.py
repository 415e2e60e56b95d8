import torch
import torch.nn.functional as F
from torch.distributions import Categorical


def with_categorical(logits, values, actions, old, advantages, returns, eps, value_coef, entropy_coef):
    policy = Categorical(logits=logits)
    ratio = torch.exp(policy.log_prob(actions) - old)
    losses = torch.max(-advantages * ratio, -advantages * torch.clamp(ratio, 1 - eps, 1 + eps))
    return losses.mean() + value_coef * F.mse_loss(values, returns) - entropy_coef * policy.entropy().mean()


def with_a_one_sided_clip(logits, values, actions, old, advantages, returns, eps, value_coef, entropy_coef):
    ratio = (-F.cross_entropy(logits, actions, reduction="none") - old).exp()
    ratio = torch.where(advantages > 0, ratio.clamp(max=1 + eps), ratio.clamp(min=1 - eps))
    entropy = F.cross_entropy(logits, logits.softmax(1), reduction="none")
    return (value_coef * (values - returns) ** 2 - ratio * advantages - entropy_coef * entropy).mean()


def with_float32_probabilities(logits, values, actions, old, advantages, returns, eps, value_coef, entropy_coef):
    policy = logits.softmax(-1)
    ratio = policy.gather(1, actions[:, None])[:, 0] / old.exp()
    objective = torch.min(ratio * advantages, advantages + eps * advantages.abs())
    entropy = -(policy * (policy + 1e-10).log()).sum(-1)
    return (value_coef * (returns - values).pow(2) - objective - entropy_coef * entropy).sum() / len(actions)


def with_a_loop_in_float64(logits, values, actions, old, advantages, returns, eps, value_coef, entropy_coef):
    total = 0
    for i, row in enumerate(logits.double()):
        log_policy = row - row.logsumexp(0)
        ratio = (log_policy[actions[i]] - old[i]).exp()
        total = total - min(ratio * advantages[i], ratio.clip(1 - eps, 1 + eps) * advantages[i])
        total = total + value_coef * (values[i] - returns[i]) ** 2 + entropy_coef * log_policy.exp() @ log_policy
    return total / len(actions)
