/* rules.def as a table. */
#include "target/rules/checker.h"

#define ALL AK_ALL_CHIPS
#define M1 AK_CHIP_BIT(AK_CHIP_M1)
#define M2 AK_CHIP_BIT(AK_CHIP_M2)
#define M3 AK_CHIP_BIT(AK_CHIP_M3)
#define M4 AK_CHIP_BIT(AK_CHIP_M4)
#define M5 AK_CHIP_BIT(AK_CHIP_M5)

#define NODE(name) .check_node = ak_check_##name,
#define GRAPH(name) .check_graph = ak_check_##name,
#define SOURCE(name) .check_source = ak_check_##name,
#define UNCHECKED(reason) .unchecked_because = (reason),

#define LOADER "anekit refuses to load such a program"
#define CALLER "it binds the caller, not the program"
#define SIMULATED "no program can avoid it; `sim` models it"
#define UNREACHABLE "no MIL program reaches it"
#define NEVER "it does not hold"

#define AK_RULE(name, grade, outcome, checker, applied_to, seen, rule, sign, cure)                 \
    {checker.id = #name, .verdict = AK_##grade, .effect = AK_##outcome, .chips = (applied_to),     \
     .seen_on = (seen),  .statement = (rule),   .symptom = (sign),      .remedy = (cure)},

static const ak_rule rules[AK_RULE_COUNT] = {
#include "target/rules.def"
};

const ak_rule *ak_rule_get(ak_rule_id id) {
    return &rules[id];
}
