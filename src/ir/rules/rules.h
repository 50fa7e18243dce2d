/* The type rules that ops.def names, and the checks that they share. */
#ifndef AK_IR_RULES_RULES_H
#define AK_IR_RULES_RULES_H

#include "ir/call.h"

#define AK_OP(name, since, category, rule, ...) ak_type_rule ak_infer_##rule;
#include "ir/ops.def"
#undef AK_OP

#endif
