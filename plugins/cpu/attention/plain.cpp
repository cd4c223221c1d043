#include "attention/plain.hpp"

#include <limits>

namespace gs::cpu {

void PlainQuery::WriteScores(ScoreStage stage, std::span<float> scores) const {
  const Softmax softmax = stage == ScoreStage::kSoftmax ? FindSoftmax() : Softmax{};
  for (size_t key = 0; key < scores.size(); ++key) {
    switch (stage) {
      case ScoreStage::kProduct: scores[key] = Product(key); break;
      case ScoreStage::kCapped: scores[key] = Capped(key); break;
      case ScoreStage::kMasked: scores[key] = Masked(key); break;
      case ScoreStage::kSoftmax: scores[key] = Weight(softmax, key); break;
    }
  }
}

// A weight of zero still multiplies its value, as in MatMul.
void PlainQuery::WriteOutput() const {
  const Softmax softmax = FindSoftmax();
  const size_t kv_head = head_ / sizes_.group();
  float* output = operands_.output.Row(batch_, head_, query_);
  const size_t stride = operands_.output.column_stride;
  for (size_t i = 0; i < sizes_.value_size; ++i) output[i * stride] = 0;
  for (size_t key = reach_.begin; key < reach_.end; ++key) {
    const float weight = Weight(softmax, key);
    for (size_t i = 0; i < sizes_.value_size; ++i) {
      output[i * stride] += weight * operands_.v.At(batch_, kv_head, key, i);
    }
  }
}

float PlainQuery::Product(size_t key) const {
  const MatrixView queries = operands_.q.Matrix(batch_, head_);
  const size_t kv_head = head_ / sizes_.group();
  double product = 0;
  for (size_t i = 0; i < sizes_.key_size; ++i) {
    product += double{*queries.At(query_, i)} * operands_.k.At(batch_, kv_head, key, i);
  }
  return static_cast<float>(product) * ScoreScale(rule_.scale, sizes_.key_size);
}

float PlainQuery::Capped(size_t key) const {
  const float score = Product(key);
  return rule_.softcap > 0 ? rule_.softcap * std::tanh(score / rule_.softcap) : score;
}

float PlainQuery::MaskTerm(size_t key) const {
  const ConstHeads& mask = operands_.mask;
  return mask.data != nullptr ? *mask.Matrix(batch_, head_).At(query_, key) : 0;
}

float PlainQuery::Masked(size_t key) const {
  if (key < reach_.begin || key >= reach_.end) return kNoWeight;
  const Heads<const uint8_t>& visible = operands_.visible;
  const bool is_replaced = visible.data != nullptr &&
                           visible.Row(batch_, head_, query_)[key * visible.column_stride] == 0;
  return (is_replaced ? 0 : Capped(key)) + MaskTerm(key);
}

PlainQuery::Softmax PlainQuery::FindSoftmax() const {
  float sink = kNoWeight;
  if (rule_.has_sink) sink = operands_.sinks != nullptr ? operands_.sinks[head_] : 0;
  float largest = std::max(std::numeric_limits<float>::lowest(), sink);
  bool is_all_masked = true;
  for (size_t key = reach_.begin; key < reach_.end; ++key) {
    largest = std::max(largest, Masked(key));
    is_all_masked = is_all_masked && MaskTerm(key) == kNoWeight;
  }
  float sum = std::exp(sink - largest);
  for (size_t key = reach_.begin; key < reach_.end; ++key) sum += std::exp(Masked(key) - largest);
  const bool is_zero = (rule_.zero_rows == ZeroRows::kAllNan && !(sum > 0)) ||
                       (rule_.zero_rows == ZeroRows::kFullyMasked && (is_all_masked || sum == 0));
  return {largest, sum, is_zero};
}

float PlainQuery::Weight(const Softmax& softmax, size_t key) const {
  return softmax.is_zero ? 0 : std::exp(Masked(key) - softmax.largest) / softmax.sum;
}

}  // namespace gs::cpu
