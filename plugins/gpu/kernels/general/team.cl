// The work-items that share a line. They join their numbers in a fixed order, as long if WHOLE is
// set, and otherwise as float.
#include "general/elements.cl"

#if WHOLE
typedef long Number;
#define WRAPPING(x) ((ulong)(x))
#else
typedef float Number;
#define WRAPPING(x) (x)
#endif

FUNCTION Number Join(int how, Number a, Number b) {
  switch (how) {
    case kAdd: return (Number)(WRAPPING(a) + WRAPPING(b));
    case kMul: return (Number)(WRAPPING(a) * WRAPPING(b));
    case kMax: return LARGER(a, b);
    default: return SMALLER(a, b);
  }
}

typedef struct {
  uint line;
  uint lane;
  uint lanes;
  uint pitch;
  uint length;  // 0 beyond the last line, where a team only keeps the barriers.
  uint first;   // The line's first element.
  bool leads;   // True for one work-item of each line.
} Team;

FUNCTION Team TeamFor(Lines lines) {
  Team team;
  team.lanes = lines.lanes;
  team.pitch = lines.pitch;
  team.lane = LocalId() / lines.pitch % lines.lanes;
  team.line = GroupX() * (GROUP_SIZE / lines.lanes) +
              (lines.pitch == 1 ? LocalId() / lines.lanes : LocalId() % lines.pitch);
  team.length = team.line < lines.count ? lines.length : 0;
  team.leads = team.line < lines.count && team.lane == 0;
  uint outer = team.line;
  const uint inner = DivideOff(&outer, lines.inner);
  team.first = outer * lines.length * lines.inner.size + inner;
  return team;
}

// Over this work-item's share of the places on its line.
#define FOR_SHARE(i, team) for (uint i = team.lane; i < team.length; i += team.lanes)

// Every work-item of the group calls it, and gets its team's result.
FUNCTION Number JoinTeam(Team team, int how, Number x, LOCAL Number* numbers) {
  numbers[LocalId()] = x;
  Barrier();
  for (uint apart = team.lanes / 2; apart > 0; apart /= 2) {
    if (team.lane < apart) {
      numbers[LocalId()] = Join(how, numbers[LocalId()], numbers[LocalId() + apart * team.pitch]);
    }
    Barrier();
  }
  x = numbers[LocalId() - team.lane * team.pitch];
  Barrier();
  return x;
}
