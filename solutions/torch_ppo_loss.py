import torch


def torch_ppo_loss(
    logits: torch.Tensor,
    values: torch.Tensor,
    actions: torch.Tensor,
    old_log_probs: torch.Tensor,
    advantages: torch.Tensor,
    returns: torch.Tensor,
    eps: float,
    value_coef: float,
    entropy_coef: float,
) -> torch.Tensor:
    log_policy = logits.log_softmax(dim=1)
    log_probs = log_policy[torch.arange(len(actions)), actions]
    ratio = (log_probs - old_log_probs).exp()
    clipped = ratio.clamp(1 - eps, 1 + eps)
    objective = torch.minimum(ratio * advantages, clipped * advantages).mean()
    value_loss = (values - returns).square().mean()
    entropy = -(log_policy.exp() * log_policy).sum(dim=1).mean()
    return -objective + value_coef * value_loss - entropy_coef * entropy
