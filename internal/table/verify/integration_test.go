//go:build integration

package verify_test

import "testing"

func TestIntegrationAFaultAtEveryPoint(t *testing.T) {
	tellAll(t, "disk", false)
	tellAll(t, "bucket", false)
	tellAll(t, "bucket", true)
}
