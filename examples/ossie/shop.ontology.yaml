# The example shop's concepts, mapped onto a small model of their own.
#   evidence_tool lineage --ontology examples/ossie/shop.ontology.yaml
# Add `--model examples/ossie/shop.yaml` to lay them over that model instead.
version: 0.2.0.dev0
name: Shop

ontology:
  - {concept: Money, type: ValueType, extends: [Decimal]}

  - concept: Customer
    type: EntityType
    identify_by: [number]
    relationships:
      - name: number
        roles: [{concept: Integer}]
        multiplicity: OneToOne
        verbalizes: ["{Customer} has the number {Integer}"]
      - name: lifetime_spend
        roles: [{concept: Money}]
        multiplicity: ManyToOne
        verbalizes: ["{Customer} has spent {Money}"]
        derived_by: ["Money == SUM[Order.total WHERE Order.placed_by(Customer) GROUP BY Customer]"]
      - name: lifetime_refunds
        roles: [{concept: Money}]
        multiplicity: ManyToOne
        verbalizes: ["{Customer} was paid back {Money}"]
        derived_by: ["Money == SUM[Refund.total WHERE Customer == Refund.pays_back.placed_by GROUP BY Customer]"]

  - concept: Order
    type: EntityType
    identify_by: [number]
    relationships:
      - name: number
        roles: [{concept: Integer}]
        multiplicity: OneToOne
        verbalizes: ["{Order} has the number {Integer}"]
      - name: total
        roles: [{concept: Money}]
        multiplicity: ManyToOne
        verbalizes: ["{Order} comes to {Money}"]
      - name: placed_by
        roles: [{concept: Customer, name: buyer}]
        multiplicity: ManyToOne
        verbalizes: ["{Order} was placed by {Customer:buyer}"]
      - name: sold_in
        roles: [{concept: Region}]
        multiplicity: ManyToOne
        verbalizes: ["{Order} was sold in {Region}"]

  - concept: Refund
    type: EntityType
    identify_by: [number]
    relationships:
      - name: number
        roles: [{concept: Integer}]
        multiplicity: OneToOne
        verbalizes: ["{Refund} has the number {Integer}"]
      - name: total
        roles: [{concept: Money}]
        multiplicity: ManyToOne
        verbalizes: ["{Refund} comes to {Money}"]
      - name: pays_back
        roles: [{concept: Order}]
        multiplicity: ManyToOne
        verbalizes: ["{Refund} pays back {Order}"]

  - concept: Region
    type: EntityType
    description: A sales region. It has no table of its own.
    identify_by: [code]
    relationships:
      - name: code
        roles: [{concept: String}]
        multiplicity: OneToOne
        verbalizes: ["{Region} has the code {String}"]

ontology_mappings:
  - name: warehouse
    semantic_model:
      name: shop
      datasets:
        - name: orders
          source: shop.main.fct_orders
          primary_key: [order_id]
          fields:
            - {name: order_id, expression: {dialects: [{dialect: ANSI_SQL, expression: order_id}]}}
            - {name: customer_id, expression: {dialects: [{dialect: ANSI_SQL, expression: customer_id}]}}
            - {name: region, expression: {dialects: [{dialect: ANSI_SQL, expression: region}]}}
            - {name: amount, expression: {dialects: [{dialect: ANSI_SQL, expression: amount}]}}
        - name: refunds
          source: shop.main.fct_refunds
          primary_key: [refund_id]
          fields:
            - {name: refund_id, expression: {dialects: [{dialect: ANSI_SQL, expression: refund_id}]}}
            - {name: order_id, expression: {dialects: [{dialect: ANSI_SQL, expression: order_id}]}}
            - {name: amount, expression: {dialects: [{dialect: ANSI_SQL, expression: amount}]}}
        - name: customers
          source: shop.main.dim_customers
          primary_key: [customer_id]
          fields:
            - {name: customer_id, expression: {dialects: [{dialect: ANSI_SQL, expression: customer_id}]}}

    concept_mappings:
      - concept: Customer
        object_mappings: [{expression: customers.customer_id}]
      - concept: Region
        object_mappings: [{expression: orders.region}]
      - concept: Order
        object_mappings: [{expression: orders.order_id}]
        link_mappings:
          - object_mapping: {expression: orders.order_id}
            children:
              - {relationship: total, object_mapping: {concept: Money, expression: orders.amount}}
              - {relationship: placed_by, object_mapping: {concept: Customer, expression: orders.customer_id}}
              - {relationship: sold_in, object_mapping: {concept: Region, expression: orders.region}}
      - concept: Refund
        object_mappings: [{expression: refunds.refund_id}]
        link_mappings:
          - object_mapping: {expression: refunds.refund_id}
            children:
              - {relationship: total, object_mapping: {concept: Money, expression: refunds.amount}}
              - {relationship: pays_back, object_mapping: {concept: Order, expression: refunds.order_id}}
