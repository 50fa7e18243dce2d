#ifndef ANEKIT_ADVICE_H
#define ANEKIT_ADVICE_H

#include "anekit/model.h"

#endif
