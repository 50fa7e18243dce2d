#ifndef ANEKIT_TRAIN_H
#define ANEKIT_TRAIN_H

#include "anekit/model.h"

#endif
