import torch
import torch.nn.functional as F


def with_float32_sums_first(chosen, ref_chosen, chosen_mask, rejected, ref_rejected, rejected_mask, beta):
    policy = (chosen * chosen_mask).sum(-1) - (rejected * rejected_mask).sum(-1)
    reference = (ref_chosen * chosen_mask).sum(-1) - (ref_rejected * rejected_mask).sum(-1)
    return F.softplus(-beta * (policy - reference)).mean()


def rewards(log_probs, ref, mask, beta):
    return beta * (log_probs - ref).masked_fill(mask == 0, 0).sum(1)


def with_binary_cross_entropy(chosen, ref_chosen, chosen_mask, rejected, ref_rejected, rejected_mask, beta):
    margins = rewards(chosen, ref_chosen, chosen_mask, beta) - rewards(rejected, ref_rejected, rejected_mask, beta)
    return F.binary_cross_entropy_with_logits(margins, torch.ones_like(margins))


def with_a_softmax_over_the_pair(chosen, ref_chosen, chosen_mask, rejected, ref_rejected, rejected_mask, beta):
    pair = rewards(chosen, ref_chosen, chosen_mask, beta), rewards(rejected, ref_rejected, rejected_mask, beta)
    return -torch.stack(pair).log_softmax(0)[0].mean()


def with_a_loop_in_float64(chosen, ref_chosen, chosen_mask, rejected, ref_rejected, rejected_mask, beta):
    total = 0
    for i in range(len(chosen)):
        gain = (chosen[i] - ref_chosen[i])[chosen_mask[i].bool()].sum()
        loss = (rejected[i] - ref_rejected[i])[rejected_mask[i].bool()].sum()
        total = total + torch.logaddexp(torch.tensor(0.0).double(), beta * (loss - gain).double())
    return total / len(chosen)
