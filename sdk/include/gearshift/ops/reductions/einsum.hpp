// Einsum.
#pragma once

#include <array>

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

class Einsum {
 public:
  static constexpr size_t kMaxOperands = 8;

  // A label is a letter's place in this list. The axes of "..." follow, from the innermost out.
  static constexpr std::string_view kLetters =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  static constexpr size_t kLabelCount = kLetters.size() + GS_MAX_RANK;
  using Labels = gs_shape;  // One for each axis.

  struct Axes {
    std::array<Labels, kMaxOperands> inputs;
    Labels output;
    std::array<int64_t, kLabelCount> sizes;  // 1 for a label that is not used.
  };

  explicit Einsum(Attributes given) {
    const std::string_view equation = given.String("equation");
    WithContext([&] { Parse(equation); }, "equation '", equation, "'");
  }

  void Check(Node node) const {
    Require(term_count_ == node.input_count(), "the equation has ", term_count_,
            " terms, but the node has ", node.input_count(), " inputs");
    RequireVariadic(node);
  }

  void Infer(Node node) const {
    const gs_tensor& first = TypedInput(node, 0, kNumbers);
    for (size_t i = 1; i < node.input_count(); ++i) InputLike(node, i, first);
    const Axes axes = Resolve(node);
    gs_shape shape{};
    for (const int64_t label : axes.output) Append(shape, axes.sizes[label]);
    node.SetOutput(0, first.type, shape);
  }

  // Between operands, a size of 1 broadcasts.
  Axes Resolve(Node node) const {
    Axes axes{};
    axes.sizes.fill(1);
    size_t widest_ellipsis = 0;
    for (size_t i = 0; i < node.input_count(); ++i) {
      const Term& term = inputs_[i];
      const gs_shape& shape = node.input(i).shape;
      Require(term.has_ellipsis ? shape.rank >= term.letters.rank : shape.rank == term.letters.rank,
              "the equation names ", term.letters.rank, " axes of input ", i, ", which is ", shape);
      widest_ellipsis = std::max(widest_ellipsis, shape.rank - term.letters.rank);
      axes.inputs[i] = term.Spell(shape.rank - term.letters.rank);
      WithContext([&] { MergeSizes(axes.inputs[i], shape, axes); }, "input ", i, " is ", shape);
    }
    axes.output = output_.Spell(output_.has_ellipsis ? widest_ellipsis : 0);
    return axes;
  }

 private:
  struct Term {
    static Term Parse(std::string_view text) {
      Term term;
      while (!text.empty()) {
        if (text.starts_with("...") && !term.has_ellipsis) {
          term.has_ellipsis = true;
          term.ellipsis_place = term.letters.rank;
          text.remove_prefix(2);
        } else if (text.front() != ' ') {
          const size_t label = kLetters.find(text.front());
          Require(label != std::string_view::npos, "expected a letter at '", text, "'");
          Append(term.letters, static_cast<int64_t>(label));
        }
        text.remove_prefix(1);
      }
      return term;
    }

    Labels Spell(size_t ellipsis_rank) const {
      Labels labels = letters;
      labels.rank = ellipsis_place;
      while (ellipsis_rank > 0)
        Append(labels, static_cast<int64_t>(kLetters.size() + --ellipsis_rank));
      for (size_t i = ellipsis_place; i < letters.rank; ++i) Append(labels, letters.sizes[i]);
      return labels;
    }

    Labels letters{};
    bool has_ellipsis = false;
    size_t ellipsis_place = 0;
  };

  void Parse(std::string_view equation) {
    const size_t arrow = equation.find("->");
    std::string_view terms = equation.substr(0, arrow);
    term_count_ = static_cast<size_t>(std::count(terms.begin(), terms.end(), ',')) + 1;
    RequireSupport(term_count_ <= kMaxOperands, "it has ", term_count_, " inputs, and at most ",
                   kMaxOperands, " are supported");
    std::array<int, kLetters.size()> uses{};
    for (size_t i = 0; i < term_count_; ++i) {
      const size_t comma = terms.find(',');
      inputs_[i] = Term::Parse(terms.substr(0, comma));
      for (const int64_t label : inputs_[i].letters) ++uses[label];
      if (comma != std::string_view::npos) terms.remove_prefix(comma + 1);
    }
    if (arrow == std::string_view::npos) {
      output_.has_ellipsis = true;
      for (int64_t label = 0; label < std::ssize(uses); ++label) {
        if (uses[label] == 1) Append(output_.letters, label);
      }
      return;
    }
    output_ = Term::Parse(equation.substr(arrow + 2));
    for (const int64_t label : output_.letters) {
      Require(uses[label] > 0, "the output's ", kLetters[label], " is repeated, or is in no input");
      uses[label] = 0;
    }
  }

  static void MergeSizes(const Labels& labels, const gs_shape& shape, Axes& axes) {
    for (size_t axis = 0; axis < shape.rank; ++axis) {
      const int64_t* first_use = std::find(begin(labels), end(labels), labels.sizes[axis]);
      Require(MayBeEqual(shape.sizes[first_use - begin(labels)], shape.sizes[axis]),
              "a diagonal needs axes of one size");
      int64_t& size = axes.sizes[labels.sizes[axis]];
      size = Broadcast(MakeShape({size}), MakeShape({shape.sizes[axis]})).sizes[0];
    }
  }

  std::array<Term, kMaxOperands> inputs_;
  Term output_;
  size_t term_count_ = 0;
};

}  // namespace gs::ops
