#ifndef ANEKIT_PLAN_H
#define ANEKIT_PLAN_H

#include "anekit/model.h"

#endif
