/* The Neural Engine's energy counters, through IOReport. Its objects are CoreFoundation's, which
 * answer Foundation's messages. */
#include <string.h>

#include "anekit/mac.h"
#include "base/arguments.h"
#include "base/checked.h"
#include "base/memory.h"
#include "engines/ane/foundation.h"
#include "engines/ane/host.h"

#define CHANNELS_KEY "IOReportChannels"
#define MAX_CHANNELS 64

static struct {
    ak_id (*copy_all_channels)(uint64_t zero, uint64_t also_zero);
    void *(*subscribe)(void *null, ak_id channels, ak_id *out_subscribed, uint64_t zero,
                       const void *also_null);
    ak_id (*sample)(void *subscription, ak_id channels, const void *null);
    ak_id (*subtract)(ak_id earlier, ak_id later, const void *null);
    ak_id (*group)(ak_id channel);
    ak_id (*name)(ak_id channel);
    ak_id (*unit)(ak_id channel);
    int64_t (*value)(ak_id channel, int32_t zero);
} ioreport;

static const ak_symbol symbols[] = {
    {"IOReportCopyAllChannels", (void *)&ioreport.copy_all_channels},
    {"IOReportCreateSubscription", (void *)&ioreport.subscribe},
    {"IOReportCreateSamples", (void *)&ioreport.sample},
    {"IOReportCreateSamplesDelta", (void *)&ioreport.subtract},
    {"IOReportChannelGetGroup", (void *)&ioreport.group},
    {"IOReportChannelGetChannelName", (void *)&ioreport.name},
    {"IOReportChannelGetUnitLabel", (void *)&ioreport.unit},
    {"IOReportSimpleGetIntegerValue", (void *)&ioreport.value},
};

/* It owns all four objects. */
struct anekit_power_meter {
    ak_id channels;
    ak_id subscribed;
    void *subscription;
    ak_id first_sample;
    double start_time;
};

static void release(const void *object) {
    if (object != NULL) {
        ak_objc.cf_release(object);
    }
}

/* "ANE", "ANE0" or "ANE0_1", perhaps after the name of a die, as in "DIE_1_ANE0". */
static bool is_engine_channel(ak_id channel) {
    if (!ak_ns_is(channel, AK_CLASS_NSDictionary) ||
        !ak_ns_text_equals(ioreport.group(channel), "Energy Model")) {
        return false;
    }
    const char *name = ak_ns_text(ioreport.name(channel));
    const char *found = name == NULL ? NULL : strstr(name, "ANE");
    if (found == NULL || (found != name && found[-1] != '_' && found[-1] != ' ')) {
        return false;
    }
    const char *rest = found + strlen("ANE");
    return rest[strspn(rest, "0123456789_")] == '\0';
}

/* Sampling every channel of the machine would take longer than many a run. */
static anekit_status choose_channels(anekit_power_meter *meter, ak_id all) {
    ak_id listed = ak_ns_get(all, CHANNELS_KEY);
    size_t listed_count = ak_ns_count(listed);
    ak_id wanted[MAX_CHANNELS];
    size_t count = 0;
    for (size_t i = 0; i < listed_count && count < MAX_CHANNELS; i++) {
        wanted[count] = ak_ns_item(listed, i);
        count += is_engine_channel(wanted[count]);
    }
    if (count == 0) {
        return ak_fail(ANEKIT_UNAVAILABLE, "macOS lists no energy counter for the Neural Engine");
    }
    ak_id key = ak_ns_string(CHANNELS_KEY);
    ak_id array = ak_ns_array(wanted, count);
    bool can_copy = AK_HAS_METHOD(mutable_copy) && AK_HAS_METHOD(set_object);
    meter->channels = can_copy ? AK_GET(mutable_copy, all) : NULL;
    if (key == NULL || array == NULL || meter->channels == NULL) {
        return ak_ns_fail("a list of energy counters");
    }
    /* IOReport's own lists are mutable, and it is not known to leave them alone. */
    ak_id changeable = AK_HAS_METHOD(mutable_array) ? AK_GET(mutable_array, array) : NULL;
    AK_SEND(set_object, meter->channels, changeable != NULL ? changeable : array, key);
    ak_ns_release(&changeable);
    return ANEKIT_OK;
}

static anekit_status start(anekit_power_meter *meter) {
    ak_id all = ioreport.copy_all_channels(0, 0);
    anekit_status status = choose_channels(meter, all);
    release(all);
    AK_TRY(status);
    meter->subscription = ioreport.subscribe(NULL, meter->channels, &meter->subscribed, 0, NULL);
    if (meter->subscription != NULL) {
        meter->first_sample = ioreport.sample(meter->subscription, meter->channels, NULL);
    }
    if (meter->first_sample == NULL) {
        return ak_fail(ANEKIT_UNAVAILABLE, "macOS refused to sample its energy counters");
    }
    meter->start_time = ak_host_now();
    return ANEKIT_OK;
}

static anekit_status create(anekit_power_meter **out_meter) {
    AK_TRY(ak_library_open(AK_LIBRARY_IOREPORT, symbols, AK_COUNT_OF(symbols)));
    anekit_power_meter *meter = ak_alloc(1, sizeof *meter);
    if (meter == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    void *pool = ak_objc.push_pool();
    anekit_status status = start(meter);
    ak_objc.pop_pool(pool);
    if (status != ANEKIT_OK) {
        anekit_power_meter_free(meter);
        return status;
    }
    *out_meter = meter;
    return ANEKIT_OK;
}

anekit_status anekit_power_meter_create(anekit_power_meter **out_meter) {
    AK_REQUIRE(out_meter);
    *out_meter = NULL;
    return ak_with_context(create(out_meter), "power is unavailable");
}

static anekit_status add_energy(ak_id channel, double *joules) {
    static const struct {
        const char *label;
        double joules;
    } units[] = {{"mJ", 1e-3}, {"uJ", 1e-6}, {"nJ", 1e-9}};
    const char *label = ak_ns_text(ioreport.unit(channel));
    label = label == NULL ? "" : label + strspn(label, " ");
    int64_t energy = ioreport.value(channel, 0);
    for (size_t i = 0; i < AK_COUNT_OF(units) && energy >= 0; i++) {
        if (strncmp(label, units[i].label, strlen(units[i].label)) == 0) {
            *joules += (double)energy * units[i].joules;
            return ANEKIT_OK;
        }
    }
    return ak_fail(ANEKIT_UNAVAILABLE, "an energy counter gave %.0f '%s'", (double)energy, label);
}

static anekit_status sum_energy(ak_id difference, double *joules) {
    if (difference == NULL) {
        return ak_fail(ANEKIT_UNAVAILABLE, "macOS refused to sample its energy counters");
    }
    ak_id channels = ak_ns_get(difference, CHANNELS_KEY);
    size_t count = ak_ns_count(channels);
    for (size_t i = 0; i < count; i++) {
        ak_id channel = ak_ns_item(channels, i);
        if (is_engine_channel(channel)) {
            AK_TRY(add_energy(channel, joules));
        }
    }
    if (*joules == 0) {
        return ak_fail(ANEKIT_UNAVAILABLE,
                       "the energy counters did not move: the Neural Engine was idle, the time was "
                       "too short, or this version of macOS keeps them still");
    }
    return ANEKIT_OK;
}

anekit_status anekit_power_meter_read(anekit_power_meter *meter, anekit_power *out_power) {
    AK_REQUIRE(out_power);
    *out_power = (anekit_power){0};
    AK_REQUIRE(meter);
    AK_TRY(ak_objc_check_process());
    void *pool = ak_objc.push_pool();
    ak_id sample = ioreport.sample(meter->subscription, meter->channels, NULL);
    double seconds = ak_host_now() - meter->start_time;
    ak_id difference = sample == NULL ? NULL : ioreport.subtract(meter->first_sample, sample, NULL);
    double joules = 0;
    anekit_status status = sum_energy(difference, &joules);
    release(difference);
    release(sample);
    ak_objc.pop_pool(pool);
    if (status == ANEKIT_OK) {
        *out_power = (anekit_power){seconds, joules, joules / seconds};
    }
    return ak_with_context(status, "power is unavailable");
}

void anekit_power_meter_free(anekit_power_meter *meter) {
    if (meter != NULL && !ak_objc_is_forked()) {
        void *pool = ak_objc.push_pool();
        release(meter->first_sample);
        release(meter->subscription);
        release(meter->subscribed);
        ak_ns_release(&meter->channels);
        ak_objc.pop_pool(pool);
    }
    ak_free(meter);
}
