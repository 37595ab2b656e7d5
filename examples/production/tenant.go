package main

import (
	"context"

	"go.opentelemetry.io/otel/baggage"
)

// tenantKey names the baggage member, the span attribute and the counters' attribute.
const tenantKey = "tenant"

// withTenant replaces any tenant that the caller claimed. Call it where a request is authenticated.
func withTenant(ctx context.Context, tenant string) (context.Context, error) {
	member, err := baggage.NewMemberRaw(tenantKey, tenant)
	if err != nil {
		return nil, err
	}
	members, err := baggage.FromContext(ctx).SetMember(member)
	return baggage.ContextWithBaggage(ctx, members), err
}

func isTenant(member baggage.Member) bool { return member.Key() == tenantKey }
