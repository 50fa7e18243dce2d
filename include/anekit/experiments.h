#ifndef ANEKIT_EXPERIMENTS_H
#define ANEKIT_EXPERIMENTS_H

#include "anekit/model.h"

#endif
