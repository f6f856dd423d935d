#include "fuzz/mutate.h"

#include <nlohmann/json.hpp>
#include <random>
#include <vector>

std::string WithOneValueChanged(const std::string& text, unsigned seed) {
  using Json = nlohmann::ordered_json;
  constexpr int kDeepest = 20;
  const auto shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    return depth < kDeepest;
  };
  Json root = Json::parse(text, shallow, /*allow_exceptions=*/false);
  if (!root.is_structured() || root.empty()) return text;

  struct Place {
    Json* parent;
    Json::iterator value;
  };
  std::vector<Place> places;
  const auto add_members = [&](Json& parent) {
    for (auto member = parent.begin(); parent.is_structured() && member != parent.end(); ++member)
      places.push_back({&parent, member});
  };
  add_members(root);
  // NOLINTNEXTLINE(modernize-loop-convert): it grows.
  for (std::size_t at = 0; at < places.size(); ++at) add_members(*places[at].value);

  std::mt19937 random(seed);
  const auto pick = [&](const auto& among) { return among[random() % among.size()]; };
  static const Json kExtremes = Json::parse(
      R"([0, 1, -1, 0.5, 1e-300, 1e300, 1e15, 2147483647, 4294967294, 4294967295, 2305843009213693952, 18446744073709551615, "", true, null, [], {},
      "held", "timed", "program", "queue-check", "launch", "graph-launch", "copy", "kernel", "record-event", "wait-event", "wait-value", "sync-stream", "sync-event",
      "sync-device", "query-stream", "query-event", "begin-capture", "legacy", "blocking", "polling", "after-call", "bystander", "failed", "not-ready", "pageable"])");
  const Place place = pick(places);
  const Place other = pick(places);
  switch (random() % 6) {
    case 0:
      place.parent->erase(place.value);
      break;
    case 1:
      *place.value = pick(kExtremes);
      break;
    case 2:
      *place.value = place.value->is_number() ? Json(random() % 8) : Json(*other.value);
      break;
    case 3:
      *place.value = Json(*other.value);
      break;
    case 4: {
      // Sums overflow only when many values are large.
      const Json extreme = pick(kExtremes);
      for (const Place& one : places) {
        if (one.parent->is_object() && place.parent->is_object() && one.value->is_number() &&
            one.value.key() == place.value.key())
          *one.value = extreme;
      }
      break;
    }
    default:
      if (place.parent->is_array()) {
        place.parent->push_back(Json(*place.value));
      } else if (other.parent->is_object()) {
        place.parent->update({{other.value.key(), *other.value}});
      }
  }
  return root.dump(-1, ' ', false, Json::error_handler_t::replace);
}
