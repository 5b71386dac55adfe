apiVersion: v2
name: halfturn
description: Live X-ray tomography, a volume for every half-turn of the sample
type: application
version: 0.1.0
appVersion: 0.1.0
