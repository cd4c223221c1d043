// The architectures that come with Gearshift. They use only the SDK, as a stranger's would.
#pragma once

#include <vector>

#include "gearshift/cpp/architecture/decoder.hpp"

namespace gs::arch {

void Bert(Graph graph);
void DeepseekV3(Graph graph);
void Gemma3(Graph graph);
void GptOss(Graph graph);
void Granite(Graph graph);
void GraniteMoe(Graph graph);
void Llama(Graph graph);
void Mistral(Graph graph);
void Mixtral(Graph graph);
void Olmoe(Graph graph);
void Phi3(Graph graph);
void Qwen2(Graph graph);
void Qwen3(Graph graph);
void Qwen3Moe(Graph graph);
void Roberta(Graph graph);

inline std::vector<gs_offer> Offers() {
  return {Offer<Bert>("architecture.bert"),
          Offer<DeepseekV3>("architecture.deepseek_v3"),
          Offer<Gemma3>("architecture.gemma3"),
          Offer<Gemma3>("architecture.gemma3_text"),
          Offer<GptOss>("architecture.gpt_oss"),
          Offer<Granite>("architecture.granite"),
          Offer<GraniteMoe>("architecture.granitemoe"),
          Offer<Llama>("architecture.llama"),
          Offer<Mistral>("architecture.mistral"),
          Offer<Mixtral>("architecture.mixtral"),
          Offer<Olmoe>("architecture.olmoe"),
          Offer<Phi3>("architecture.phi3"),
          Offer<Qwen2>("architecture.qwen2"),
          Offer<Qwen3>("architecture.qwen3"),
          Offer<Qwen3Moe>("architecture.qwen3_moe"),
          Offer<Roberta>("architecture.roberta"),
          Offer<Roberta>("architecture.xlm_roberta")};
}

}  // namespace gs::arch
