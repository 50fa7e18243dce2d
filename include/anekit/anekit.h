/* The whole public API. examples/quickstart.c shows it in use. */
#ifndef ANEKIT_H
#define ANEKIT_H

#include "anekit/activation.h"
#include "anekit/advice.h"
#include "anekit/autodiff.h"
#include "anekit/builder.h"
#include "anekit/calibration.h"
#include "anekit/check.h"
#include "anekit/compare.h"
#include "anekit/compile.h"
#include "anekit/doctor.h"
#include "anekit/emulator.h"
#include "anekit/experiments.h"
#include "anekit/hwx.h"
#include "anekit/hwx_mac.h"
#include "anekit/inspect.h"
#include "anekit/legalize.h"
#include "anekit/llm.h"
#include "anekit/mac.h"
#include "anekit/model.h"
#include "anekit/npy.h"
#include "anekit/plan.h"
#include "anekit/quantize.h"
#include "anekit/queue.h"
#include "anekit/runtime.h"
#include "anekit/scaling.h"
#include "anekit/status.h"
#include "anekit/tokenizer.h"
#include "anekit/train.h"
#include "anekit/type.h"

#endif
