// A step. From its options in manifest.json, the host derives a subcommand, its --help and the
// checking of pipelines.
#include "gearshift/cpp/step.hpp"

namespace {

// Options arrive checked, and with their defaults. Any exception fails the step.
void Hello(const gs::StepCall& call) {
  const std::string name = call.Text("name");
  gs::Require(!name.empty(), "the name is empty");
  call.SetText("greeting", "hello, " + name);
}

}  // namespace

GS_PLUGIN(gs::OfferStep<Hello>("starter.hello"))
