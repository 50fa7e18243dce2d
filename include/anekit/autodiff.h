#ifndef ANEKIT_AUTODIFF_H
#define ANEKIT_AUTODIFF_H

#include "anekit/model.h"

#endif
