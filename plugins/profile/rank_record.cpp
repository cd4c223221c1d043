#include "rank_record.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "gearshift/cpp/error.hpp"

namespace gs::profile {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Site, node, op, backend, variant, stream, part_count, attributes,
                                   has_traffic)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Traffic, bytes_read, bytes_written)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Totals, calls, ns, traffic)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunKind, entry, shapes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankRecord, clock_name, mark_ns, reports, sites, run_kinds,
                                   dropped_events, runs, waits, site_totals, expert_ns)

namespace {

constexpr int kPartVersion = 2;

bool HasSubject(const RankRecord& record, const Event& event) {
  if (event.kind == Event::Kind::kRun) return event.subject < record.run_kinds.size();
  if (event.kind == Event::Kind::kKernel) return event.subject < record.sites.size();
  if (event.kind == Event::Kind::kWait) return true;
  return event.kind == Event::Kind::kExperts && record.expert_ns.contains(event.subject);
}

RankRecord ReadPart(const nlohmann::json& part) {
  Require(part.at("version") == kPartVersion, "it comes from another release");
  auto record = part.get<RankRecord>();
  const auto& bytes = part.at("events").get_binary();
  record.events.resize(bytes.size() / sizeof(Event));
  std::copy_n(bytes.begin(), record.events.size() * sizeof(Event),
              reinterpret_cast<uint8_t*>(record.events.data()));
  const auto has_subject = [&](const Event& event) { return HasSubject(record, event); };
  Require(record.site_totals.size() == record.sites.size() &&
              std::ranges::all_of(record.events, has_subject),
          "its events do not fit its kernels");
  return record;
}

}  // namespace

double Traffic::GigabytesPerSecond(int64_t ns) const {
  return static_cast<double>(bytes_read + bytes_written) /
         static_cast<double>(std::max<int64_t>(ns, 1));
}

Totals& Totals::operator+=(const Totals& other) {
  calls += other.calls;
  ns += other.ns;
  traffic.bytes_read += other.traffic.bytes_read;
  traffic.bytes_written += other.traffic.bytes_written;
  return *this;
}

// Unlike JSON's text, CBOR keeps names that are not UTF-8.
std::string RankRecord::Pack() const {
  static_assert(std::has_unique_object_representations_v<Event>);
  nlohmann::json part = *this;
  part["version"] = kPartVersion;
  const auto* first = reinterpret_cast<const uint8_t*>(events.data());
  part["events"] = nlohmann::json::binary({first, first + events.size() * sizeof(Event)});
  std::string bytes;
  nlohmann::json::to_cbor(part, bytes);
  return bytes;
}

RankRecord RankRecord::Unpack(std::string_view bytes) {
  try {
    return ReadPart(nlohmann::json::from_cbor(bytes));
  } catch (const nlohmann::json::exception& error) {
    Fail(GS_INVALID_ARGUMENT, "it is not a whole part: ", error.what());
  }
}

}  // namespace gs::profile
